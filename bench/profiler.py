"""Measures what `inquest profile` costs MariaDB under sysbench, beside pt-pmp's way of running gdb for each sample.

One load runs throughout, and the tools take turns in short slices, since throughput drifts by more than is measured.
"""
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from common import INQUEST, progress
from mariadb import MariaDB
from outside import GDB
from report import Report

CLIENTS = 16
SLICE_SECONDS = 1.0
SLICES_PER_ROUND = 8


@contextlib.contextmanager
def profiled(pid: int, rate: int, reached: list[float]) -> Iterator[None]:
    with subprocess.Popen([INQUEST, "profile", str(pid), "--interval", f"{1000 // rate}ms", "--json", "-"],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as inquest:
        time.sleep(0.2)  # for the first probe, which reads the symbol tables
        yield
        inquest.terminate()
        result = json.loads(inquest.communicate()[0])
    reached.append(1 / result["interval_seconds"])
    if "dispatch_command" not in str(result["entries"]):
        sys.exit("inquest did not see the clients at work")


@contextlib.contextmanager
def debugged(pid: int) -> Iterator[None]:
    with subprocess.Popen(f"{GDB} -p {pid} -ex 'thread apply all bt' >/dev/null 2>&1", shell=True):
        yield


def rate_during(server: MariaDB, tool: ContextManager[None]) -> float:
    def commits() -> tuple[int, float]:
        return int(server.query("show global status like 'Com_commit'").split()[1]), time.monotonic()

    with tool:
        first, start = commits()
        time.sleep(SLICE_SECONDS)
        last, end = commits()
    return (last - first) / (end - start)


def main(report: Report, rounds: int) -> None:
    progress("the profiling of MariaDB")
    costs = defaultdict(list)
    rates: dict[int, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        server = MariaDB(Path(folder))
        with server.running([]) as process, server.loaded(CLIENTS, "--rand-type=uniform"):
            tools: dict[str, Callable[[], ContextManager[None]]] = {
                "nothing": contextlib.nullcontext,
                "inquest, 20 a second": lambda: profiled(process.pid, 20, rates[20]),
                "inquest, 100 a second": lambda: profiled(process.pid, 100, rates[100])}
            turns = [*tools] * rounds * SLICES_PER_ROUND
            tools["gdb, once a second"] = lambda: debugged(process.pid)
            before = rate_during(server, contextlib.nullcontext())
            for name in turns + [*tools][-1:] * rounds:
                rate, after = rate_during(server, tools[name]()), rate_during(server, contextlib.nullcontext())
                costs[name].append(100 * (1 - 2 * rate / (before + after)))
                before = after
    report.table([["profiler", "throughput lost", "standard error"],
                  *([name, f"{statistics.mean(runs):.1f}%", f"{statistics.pstdev(runs) / len(runs) ** 0.5:.1f}%"]
                    for name, runs in costs.items())])
    for asked, reached in rates.items():
        report.at_most(f"throughput lost at {asked} samples a second ({statistics.mean(reached):.0f} were reached)",
                       statistics.mean(costs[f"inquest, {asked} a second"]), 3, "%")
