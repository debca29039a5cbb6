#!/usr/bin/python3
"""Measures `inquest run` beside the native program, preloaded ASan and Valgrind.

The tools take turns within each round, so a busy spell of the machine slows them all. Each run's output is compared
with the native one. Time is CPU time of the whole process tree; memory is the peak of its largest process.
"""
import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "bench" / "workloads" / "run.sh"
REAL_PROGRAMS = ["sqlite", "python", "perl", "jq", "lua", "cc1plus"]
TIME_TARGETS = {"mean": 1.5, "xz": 1.05, "churn64": 6.0}


@dataclass
class Sample:
    seconds: float
    megabytes: float
    answer: str


Results = dict[str, dict[str, list[Sample]]]


def all_tools() -> dict[str, list[str]]:
    asan = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return {
        "native": [],
        "inquest": [str(ROOT / "build" / "inquest"), "run", "--"],
        "asan": ["env", f"LD_PRELOAD={asan}", "ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0"],
        "valgrind": ["valgrind", "-q"],
    }


def measure(workload: str, prefix: list[str]) -> Sample:
    environment = {**os.environ, "WORKLOAD_CACHE": str(ROOT / "build" / "workloads")}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([str(WORKLOADS), workload, *prefix], stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{workload} failed under {prefix}:\n{errors.read().decode(errors='replace')}")
        answer = hashlib.sha256(output.read()).hexdigest()
        return Sample(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, answer)


def measure_all(workloads: list[str], tools: dict[str, list[str]], rounds: int) -> Results:
    results: Results = {workload: {tool: [] for tool in tools} for workload in workloads}
    for workload in workloads:
        print(f"measuring {workload}", file=sys.stderr)
        answer = measure(workload, []).answer  # this also generates its input
        for turn in range(rounds):
            for tool, prefix in tools.items():
                if tool == "valgrind" and turn > 0:  # it takes minutes, and is far from the others
                    continue
                sample = measure(workload, prefix)
                if sample.answer != answer:
                    sys.exit(f"{workload} gave another answer under {tool}")
                results[workload][tool].append(sample)
    return results


def ratios(samples: dict[str, list[Sample]], tool: str) -> list[float]:
    """Each run against the native run of its own round."""
    return [run.seconds / native.seconds for run, native in zip(samples[tool], samples["native"])]


def peak(samples: list[Sample]) -> float:
    return statistics.median(sample.megabytes for sample in samples)


def cell(samples: dict[str, list[Sample]], tool: str) -> str:
    if tool == "native":
        return f"{statistics.median(run.seconds for run in samples[tool]):.2f} s, {peak(samples[tool]):.0f} MB"
    runs = ratios(samples, tool)
    spread = f" ({min(runs):.2f}-{max(runs):.2f})" if len(runs) > 1 else ""
    return f"{statistics.median(runs):.2f}x{spread}, {peak(samples[tool]):.0f} MB"


def slowdowns(results: Results, tool: str) -> dict[str, float]:
    medians = {workload: statistics.median(ratios(samples, tool)) for workload, samples in results.items()}
    if all(workload in medians for workload in REAL_PROGRAMS):
        medians["mean"] = statistics.geometric_mean(medians[workload] for workload in REAL_PROGRAMS)
    return medians


def print_table(results: Results, tools: list[str]) -> None:
    rows = [["workload", *tools]]
    rows += [[workload, *(cell(samples, tool) for tool in tools)] for workload, samples in results.items()]
    if "mean" in slowdowns(results, "native"):
        rows.append(["mean of six", "", *(f"{slowdowns(results, tool)['mean']:.2f}x" for tool in tools[1:])])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("| " + " | ".join(text.ljust(width) for text, width in zip(row, widths)) + " |")


def print_targets(results: Results) -> None:
    ours = slowdowns(results, "inquest")
    print()
    for name, target in TIME_TARGETS.items():
        if name in ours:
            print(f"{name}: {ours[name]:.2f}x, target {target}x: {'met' if ours[name] <= target else 'MISSED'}")
    over = [name for name, samples in results.items() if peak(samples["inquest"]) > 2 * peak(samples["native"]) + 100]
    print(f"memory within 2x native + 100 MB: {'MISSED by ' + ', '.join(over) if over else 'met'}")


def main() -> None:
    known = subprocess.check_output([WORKLOADS, "list"], text=True).split()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", action="append", default=[], choices=["asan", "valgrind"])
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.workloads) <= set(known):
        parser.error(f"give at least one round, and workloads from: {' '.join(known)}")
    tools = {name: prefix for name, prefix in all_tools().items() if name not in arguments.without}
    results = measure_all(arguments.workloads or known, tools, arguments.rounds)
    print_table(results, list(tools))
    print_targets(results)


if __name__ == "__main__":
    main()
