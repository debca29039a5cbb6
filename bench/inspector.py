"""Measures the shell's questions about a large heap, from the command's start to its answer, live and in a core."""
import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any, Callable

from common import INQUEST, compiled, print_rows, print_target, seconds_cell, timed

COUNT = 10_000_000
LOST_BYTES = 12345
ALLOCATORS: dict[str, list[str]] = {"glibc": [], "guarded": [INQUEST, "run", "--leaks=off", "--log=/dev/null", "--"]}
SECONDS = {"dumpheap -stat": 1, "gcroot": 5}
BYTES_A_BLOCK = 60

Answer = dict[str, Any]


def ask(target: str, line: str) -> tuple[Answer, int]:
    """Also gives the peak of resident memory, in bytes."""
    with subprocess.Popen([INQUEST, "inspect", target, "--json", "-", "-c", line], stdout=subprocess.PIPE) as process:
        text = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{line} failed")
    return json.loads(text)["commands"][0], usage.ru_maxrss * 1024


def questions(target: str) -> dict[str, tuple[str, Callable[[Answer], Any]]]:
    """Beside its entries the program has a table, a lost block and the buffers of two streams."""
    table = int(ask(target, "dumpheap -short -min 1M")[0]["blocks"][0]["address"], 16)
    first = ask(target, f"refs -out -top 1 {table:x}")[0]["out"]["references"][0]["address"]
    return {
        "dumpheap -stat": ("dumpheap -stat", lambda answer: answer["count"] == COUNT + 4),
        "gcroot": (f"gcroot {first}", lambda answer: any(
            (root["root"], root["length"]) == ("global table", 2) for root in answer["roots"])),
        "dumpheap -stat -dead": ("dumpheap -stat -dead", lambda answer: 0 <= answer["bytes"] - LOST_BYTES < 16),
        "retained": ("retained", lambda answer: COUNT - 10 < answer["owners"][0]["count"] <= COUNT + 1),
    }


def measure(name: str, target: str, rounds: int) -> dict[str, tuple[list[float], float]]:
    print(f"measuring {name}", file=sys.stderr)
    results = {}
    for job, (line, is_right) in questions(target).items():
        runs = [timed(lambda: ask(target, line)) for _ in range(rounds)]
        if not all(is_right(answer) for _, (answer, _) in runs):
            sys.exit(f"{line} gave a wrong answer for {name}")
        results[job] = [seconds for seconds, _ in runs], max(peak for _, (_, peak) in runs) / COUNT
    return results


def main(rounds: int) -> None:
    program = compiled("hold.c", "hold")
    results = {}
    for allocator, prefix in ALLOCATORS.items():
        command = [*prefix, str(program), str(COUNT)]
        with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            pid = process.stdout.readline().strip() if process.stdout else ""
            subprocess.run([INQUEST, "dump", pid, "-o", f"{folder}/core"], check=True, capture_output=True)
            for name, target in (f"{allocator}, live", pid), (f"{allocator}, core", f"{folder}/core"):
                results[name] = measure(name, target, rounds)
    print_rows([["heap", "command", "time", "bytes a block"],
                *([name, job, seconds_cell(times), f"{peak:.0f}"]
                  for name, jobs in results.items() for job, (times, peak) in jobs.items())])
    for job, limit in SECONDS.items():
        slowest = max(statistics.median(jobs[job][0]) for jobs in results.values())
        print_target(f"{job}, the slowest", slowest, limit, " s")
        print_target(f"{job}, the largest", max(jobs[job][1] for jobs in results.values()), BYTES_A_BLOCK, " B a block")
