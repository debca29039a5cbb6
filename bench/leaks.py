"""Measures the check for leaks at exit beside LeakSanitizer, and `inquest leaks` on a running process, in wall time."""
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import INQUEST, compiled, gcc_library, progress, seconds_cell, timed, warm
from mariadb import MariaDB
from report import Report

COUNTS = [5_000_000, 50_000_000]
EXIT, PEER, ORDERED = "exit, with its check", "the same under LeakSanitizer", "exit, with pointers in order"
LIVE, PAUSE = "leaks PID", "pause of leaks --lost"


def leaks(*words: object) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([INQUEST, "leaks", "--json", "-", "--top=10", *map(str, words)])))


def measure(program: Path, count: int, job: str, times: dict[str, list[float]]) -> None:
    prefix = [INQUEST, "run", "--"] if job != PEER else ["env", f"LD_PRELOAD={gcc_library('liblsan.so')}"]
    command = [*prefix, str(program), str(count), *(["ordered"] if job == ORDERED else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        pid = process.stdout.readline().strip() if process.stdout else ""
        if job == EXIT:
            seconds, held = timed(lambda: leaks(pid))
            lost = leaks(pid, "--lost")
            if held["findings"][0]["blocks"] != count or [leak["bytes"] for leak in lost["findings"]] != [12345]:
                sys.exit("inquest leaks gave a wrong answer")
            times[LIVE].append(seconds)
            times[PAUSE].append(lost["pause_ns"] / 1e9)
        warm(24 * count >> 20)
        seconds, (_, report) = timed(process.communicate)
        if "12345 byte" not in report.replace(",", ""):
            sys.exit(f"the leak was not found:\n{report}")
        times[job].append(seconds)


def find_planted_leak(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as background:
        database = MariaDB(Path(folder))
        with database.running([INQUEST, "run", "--"]) as server:
            database.plant_leak()
            database.load(8, 3000)
            leaks(server.pid, "-o", f"{folder}/before")
            database.load(8, 10000)
            load = background.submit(database.load, 8, 2000)
            seconds, result = timed(lambda: leaks(server.pid, "--since", f"{folder}/before"))
            load.result()
    ranks = [finding["stacks"]["allocated"][1].get("function") for finding in result["findings"]]
    report.verdict("a leak planted in MariaDB under sysbench, in `--since`",
                   f"{ranks[0]} is first of {result['summary']['stacks']}, in {seconds:.2f} s", "leaky is first",
                   ranks[0] == "leaky")


def main(report: Report, rounds: int) -> None:
    program = compiled("hold.c", "hold")
    times: dict[int, dict[str, list[float]]] = {count: defaultdict(list) for count in COUNTS}
    for count in COUNTS:
        progress(f"{count:,} blocks")
        for _ in range(rounds if count == COUNTS[0] else 1):
            for job in EXIT, PEER, ORDERED:
                measure(program, count, job, times[count])
    small, large = ({job: statistics.median(runs) for job, runs in times[count].items()} for count in COUNTS)
    report.table([["job", *(f"{count:,} blocks" for count in COUNTS), "growth"],
                  *([job, seconds_cell(times[COUNTS[0]][job]), f"{large[job]:.2f} s", f"{large[job] / small[job]:.1f}x"]
                    for job in (EXIT, PEER, ORDERED, LIVE, PAUSE))])
    report.at_most(EXIT, small[EXIT], 1, " s")
    report.at_most(LIVE, small[LIVE], 0.5, " s")
    find_planted_leak(report)
