"""Measures questions about a large .NET heap in a core, from the command's start to its answer, beside dotnet-dump."""
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import dotnets
from common import INQUEST, SOURCES, Cost, cost_of, progress, seconds_cell, started, warm
from report import Report

COUNT = 10_000_000
MAJOR = dotnets.MAJORS[-1]


def run(command: list[str], expected: str, count: int = COUNT) -> Cost:
    """The answer has to match the pattern."""
    warm(80 * count >> 20)
    cost = cost_of(command, {"DOTNET_ROOT": str(dotnets.home(MAJOR))})
    if not re.search(expected, cost.output, re.S):
        sys.exit(f"{' '.join(command)} gave a wrong answer:\n{cost.output[-2000:]}")
    return cost


def ours(target: object, line: str) -> list[str]:
    return [INQUEST, "inspect", str(target), "-c", line]


def holder(count: int) -> list[str]:
    return [*dotnets.compile_program(SOURCES / "Hold.cs", MAJOR, "-optimize"), str(count)]


def questions(target: object, count: int) -> dict[str, tuple[str, str]]:
    """Each has its line, and a pattern for the answer."""
    needle = subprocess.check_output(ours(target, "dumpheap -short -type Needle"), text=True).strip()
    return {"dumpheap -stat": ("dumpheap -stat", rf" {count // 2:,} +[\d,]+ Order\n"),
            "gcroot": (f"gcroot {needle}", r"List<Order>.*Order\[\].* Needle")}


def median_of(samples: list[Cost], field: str) -> float:
    return float(statistics.median(getattr(sample, field) for sample in samples))


def main(report: Report, rounds: int) -> None:
    if not dotnets.home(MAJOR) or not dotnets.DOTNET_DUMP.exists():
        print(f"the managed heap is not measured: it needs .NET {MAJOR} and scripts/dotnet-tools.sh", file=sys.stderr)
        return
    rows = [["question", "tool", "wall time", "CPU time", "peak memory"]]
    with tempfile.TemporaryDirectory() as folder:
        core = Path(folder) / "core"
        with started(holder(COUNT)) as (process, _):
            cost_of([INQUEST, "dump", process.pid, "-o", core])
        for job, (line, expected) in questions(core, COUNT).items():
            progress(job)
            tools = {"inquest": ours(core, line), "dotnet-dump": dotnets.dotnet_dump_command(core, line)}
            samples: dict[str, list[Cost]] = {tool: [] for tool in tools}
            for tool in [*tools] * rounds:
                samples[tool].append(run(tools[tool], expected))
            rows += [[f"`{job}`", tool, seconds_cell([run.seconds for run in runs]),
                      f"{median_of(runs, 'cpu_seconds'):.2f} s", f"{median_of(runs, 'megabytes'):.0f} MB"]
                     for tool, runs in samples.items()]
            report.at_least(f"`{job}` against dotnet-dump",
                            median_of(samples["dotnet-dump"], "seconds") / median_of(samples["inquest"], "seconds"), 10,
                            "x")
    report.table(rows)
