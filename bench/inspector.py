"""Measures the shell's questions about a large heap, from the command's start to its answer, live and in a core."""
import json
import statistics
import subprocess
import sys
import tempfile
from typing import Any, Callable

from common import INQUEST, Cost, compiled, cost_of, progress, seconds_cell, started, warm
from report import Report

COUNT = 10_000_000
LOST_BYTES = 12345
ALLOCATORS: dict[str, list[str]] = {"glibc": [], "guarded": [INQUEST, "run", "--leaks=off", "--log=/dev/null", "--"]}
SECONDS = {"dumpheap -stat": 1, "gcroot": 5}
BYTES_A_BLOCK = 60

Answer = dict[str, Any]


def ask(target: str, line: str) -> tuple[Answer, Cost]:
    warm(1024)
    cost = cost_of([INQUEST, "inspect", target, "--json", "-", "-c", line])
    return json.loads(cost.output)["commands"][0], cost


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
    progress(name)
    results = {}
    for job, (line, is_right) in questions(target).items():
        runs = [ask(target, line) for _ in range(rounds)]
        if not all(is_right(answer) for answer, _ in runs):
            sys.exit(f"{line} gave a wrong answer for {name}")
        results[job] = [cost.seconds for _, cost in runs], max(cost.megabytes for _, cost in runs) * 2 ** 20 / COUNT
    return results


def main(report: Report, rounds: int) -> None:
    program = compiled("hold.c", "hold")
    results = {}
    for allocator, prefix in ALLOCATORS.items():
        with tempfile.TemporaryDirectory() as folder, started([*prefix, program, COUNT]) as (_, pid):
            subprocess.run([INQUEST, "dump", pid, "-o", f"{folder}/core"], check=True, capture_output=True)
            for name, target in (f"{allocator}, live", pid), (f"{allocator}, core", f"{folder}/core"):
                results[name] = measure(name, target, rounds)
    report.table([["command", *results],
                  *([f"`{job}`", *(f"{seconds_cell(jobs[job][0])}, {jobs[job][1]:.0f} B" for jobs in results.values())]
                    for job in next(iter(results.values())))])
    for job, limit in SECONDS.items():
        report.at_most(f"`{job}`, the slowest", max(statistics.median(jobs[job][0]) for jobs in results.values()),
                       limit, " s")
        report.at_most(f"`{job}`, the largest", max(jobs[job][1] for jobs in results.values()), BYTES_A_BLOCK,
                       " B a block")
