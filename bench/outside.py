"""Measures `inquest stacks` and `inquest dump` beside gdb, eu-stack, gcore and createdump.

The target itself times its pauses.
"""
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator

import dotnets
from common import INQUEST, compiled, milliseconds_cell, progress, started, timed
from report import Report

GDB = "gdb -nx -batch -iex 'set debuginfod enabled off'"
Check = Callable[[str, Path, int], bool]


@contextlib.contextmanager
def idling(threads: int, megabytes: int) -> Iterator["subprocess.Popen[str]"]:
    with started([compiled("idle.c", "idle", "-D_GNU_SOURCE"), threads, megabytes]) as (process, _):
        yield process


def lists_all(output: str, core: Path, threads: int) -> bool:
    if output.startswith("{"):
        return sum("wait_for_lock" in str(thread) for thread in json.loads(output)["threads"]) == threads
    return output.count("wait_for_lock") == threads


def holds_all(output: str, core: Path, threads: int) -> bool:
    return lists_all(subprocess.check_output([INQUEST, "stacks", str(core), "--json", "-"], text=True), core, threads)


def measure(job: str, threads: int, megabytes: int, tools: dict[str, str], check: Check, rounds: int,
            rows: list[list[str]]) -> dict[str, tuple[float, float]]:
    """Gives each tool's median time and pause. A tool's command gets the process as $1 and a file's name as $2."""
    progress(job)
    samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with idling(threads, megabytes) as target, tempfile.TemporaryDirectory() as folder:
        def pause() -> float:
            print(file=target.stdin, flush=True)
            return float(target.stdout.readline() if target.stdout else "")

        core = Path(folder) / "core"
        for tool in [*tools] * (rounds + 1):
            pause()
            seconds, output = timed(lambda: subprocess.check_output(
                ["sh", "-c", tools[tool], tool, str(target.pid), core], stderr=subprocess.DEVNULL, text=True))
            samples[tool].append((seconds, pause()))
            if not check(output, core, threads):
                sys.exit(f"{tool} gave a wrong answer")
            core.unlink(missing_ok=True)
    samples = {tool: runs[1:] for tool, runs in samples.items()}  # the first round warms the page cache
    medians = {tool: (statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs))
               for tool, runs in samples.items()}
    rows += [[job, tool, *(milliseconds_cell(list(runs)) for runs in zip(*samples[tool]))] for tool in tools]
    return medians


def main(report: Report, rounds: int) -> None:
    rows = [["job", "tool", "time", "longest pause"]]
    gcore = f'{GDB} -p $1 -ex "gcore $2"'
    stacks = measure("stacks of 2,000 threads", 2000, 0, {
        "inquest stacks": f"'{INQUEST}' stacks $1 --json -", "eu-stack": "DEBUGINFOD_URLS= eu-stack -p $1",
        "gdb": f"{GDB} -p $1 -ex 'thread apply all bt'"}, lists_all, rounds, rows)
    mini = measure("dump of 200 threads", 200, 0, {
        "inquest dump --mini": f"'{INQUEST}' dump $1 --mini -o \"$2\"", "gcore": gcore}, holds_all, rounds, rows)
    large = measure("dump of 1 GB", 1, 1024, {
        "inquest dump": f"'{INQUEST}' dump $1 -o \"$2\"",
        "inquest dump --fork": f"'{INQUEST}' dump $1 --fork -o \"$2\"", "gcore": gcore,
        "createdump": f"'{dotnets.framework(dotnets.MAJORS[-1])}/createdump' --full -f \"$2\" $1"}, holds_all, rounds,
                    rows)
    report.table(rows)
    for peer, factor in ("eu-stack", 15), ("gdb", 50):
        report.at_least(f"`stacks` against {peer}", stacks[peer][0] / stacks["inquest stacks"][0], factor, "x")
    report.at_most("pause of a mini dump", 1000 * mini["inquest dump --mini"][1], 10, " ms")
    for peer in "gcore", "createdump":
        report.at_least(f"`dump` against {peer}", large[peer][0] / large["inquest dump"][0], 1, "x")
    report.at_most("pause of `--fork`, as a share of gcore's",
                   100 * large["inquest dump --fork"][1] / large["gcore"][1], 5, "%")
