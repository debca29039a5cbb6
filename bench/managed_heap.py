"""Measures questions about a large .NET heap in a core, from the command's start to its answer, beside dotnet-dump."""
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import dotnets
from common import INQUEST, SOURCES, print_rows, seconds_cell

COUNT = 10_000_000
MAJOR = dotnets.MAJORS[-1]
LEAST_SPEEDUP = 5


@dataclass
class Sample:
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(command: list[str], expected: str) -> Sample:
    """The answer has to match the pattern. Memory is the peak of the largest process."""
    start = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          env={**os.environ, "DOTNET_ROOT": str(dotnets.home(MAJOR))}) as process:
        text = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or not re.search(expected, text, re.S):
        sys.exit(f"{' '.join(command)} gave a wrong answer:\n{text[-2000:]}")
    return Sample(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def ours(core: Path, line: str) -> list[str]:
    return [INQUEST, "inspect", str(core), "-c", line]


def take_core(core: Path) -> None:
    program = dotnets.compile_program(SOURCES / "Hold.cs", MAJOR, "-optimize")
    with subprocess.Popen([*program, str(COUNT)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        subprocess.run([INQUEST, "dump", str(process.pid), "-o", str(core)], check=True)


def median_of(samples: list[Sample], field: str) -> float:
    return float(statistics.median(getattr(sample, field) for sample in samples))


def compare(core: Path, line: str, expected: str, rounds: int) -> tuple[list[list[str]], str]:
    """The tools take turns. Gives rows for the table, and the verdict."""
    job = line if line.startswith("dumpheap") else line.split()[0]
    print(f"measuring {job}", file=sys.stderr)
    tools = {"inquest": ours(core, line), "dotnet-dump": dotnets.dotnet_dump_command(core, line)}
    samples: dict[str, list[Sample]] = {tool: [] for tool in tools}
    for _ in range(rounds):
        for tool, command in tools.items():
            samples[tool].append(run(command, expected))
    speedup, cpu, memory = (median_of(samples["dotnet-dump"], field) / median_of(samples["inquest"], field)
                            for field in ("seconds", "cpu_seconds", "megabytes"))
    rows = [[job, tool, seconds_cell([sample.seconds for sample in runs]), f"{median_of(runs, 'cpu_seconds'):.2f} s",
             f"{median_of(runs, 'megabytes'):.0f} MB"] for tool, runs in samples.items()]
    return rows, (f"{job}: {speedup:.1f}x as fast ({cpu:.1f}x by CPU time), target {LEAST_SPEEDUP}x in less memory: "
                  f"{'met' if speedup >= LEAST_SPEEDUP and memory > 1 else 'MISSED'}")


def main(rounds: int) -> None:
    if not dotnets.home(MAJOR) or not dotnets.DOTNET_DUMP.exists():
        print(f"the managed heap is not measured: it needs .NET {MAJOR} and scripts/dotnet-tools.sh", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        core = Path(folder) / "core"
        take_core(core)
        needle = subprocess.check_output(ours(core, "dumpheap -short -type Needle"), text=True).strip()
        results = [compare(core, "dumpheap -stat", rf" {COUNT // 2:,} +[\d,]+ Order\n", rounds),
                   compare(core, f"gcroot {needle}", r"List<Order>.*Order\[\].* Needle", rounds)]
    print_rows([["question", "tool", "time", "CPU time", "memory"], *(row for rows, _ in results for row in rows)])
    print("\n".join(verdict for _, verdict in results))
