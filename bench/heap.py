"""Measures `inquest run` beside the native program, preloaded ASan and Valgrind.

The tools take turns within each round, so a busy spell of the machine slows them all. Each run's output is compared
with the native one. Time is CPU time of the whole process tree; memory is the peak of its largest process.
"""
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from common import BUILT, INQUEST, SOURCES, gcc_library, print_rows, print_target

WORKLOADS = SOURCES / "run.sh"
REAL_PROGRAMS = ["sqlite", "python", "perl", "jq", "lua", "cc1plus"]
TIME_TARGETS = {"mean": 1.5, "xz": 1.05, "churn64": 6.0}


@dataclass
class Sample:
    seconds: float
    megabytes: float
    answer: str


Results = dict[str, dict[str, list[Sample]]]


def all_tools() -> dict[str, list[str]]:
    return {
        "native": [],
        "inquest": [INQUEST, "run", "--"],
        "asan": ["env", f"LD_PRELOAD={gcc_library('libasan.so')}",
                 "ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0"],
        "valgrind": ["valgrind", "-q"],
    }


def measure(workload: str, prefix: list[str]) -> Sample:
    environment = {**os.environ, "WORKLOAD_CACHE": str(BUILT)}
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
    print_rows(rows)


def print_targets(results: Results) -> None:
    ours = slowdowns(results, "inquest")
    for name, target in TIME_TARGETS.items():
        if name in ours:
            print_target(name, ours[name], target, "x")
    over = [name for name, samples in results.items() if peak(samples["inquest"]) > 2 * peak(samples["native"]) + 100]
    print(f"memory within 2x native + 100 MB: {'MISSED by ' + ', '.join(over) if over else 'met'}\n")


def workloads() -> list[str]:
    return subprocess.check_output([WORKLOADS, "list"], text=True).split()


def main(chosen: list[str], without: list[str], rounds: int) -> None:
    tools = {name: prefix for name, prefix in all_tools().items() if name not in without}
    results = measure_all(chosen, tools, rounds)
    print_table(results, list(tools))
    print_targets(results)
