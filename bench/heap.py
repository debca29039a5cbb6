"""Measures `inquest run` beside the native program, preloaded ASan, heaptrack and Valgrind.

The tools take turns within each round, so a busy spell of the machine slows them all. Each run's output is compared
with the native one. Time is CPU time of the whole process tree; memory is the peak of its largest process.
"""
import statistics
import subprocess
import sys
from pathlib import Path

from chart import dot_chart
from common import BUILT, INQUEST, SOURCES, Cost, cost_of, gcc_library, progress, spread, warm
from report import Report

WORKLOADS = SOURCES / "run.sh"
REAL_PROGRAMS = ["sqlite", "python", "perl", "jq", "lua", "cc1plus"]
UNTUNED = ["clang", "xmllint"]
CHURNS = ["churn2", "churn64"]
MEAN, GUARDED = "mean of six", "--guard=all"

Tools = dict[str, list[str]]
Results = dict[str, dict[str, list[Cost]]]


def quick_tools() -> Tools:
    return {"native": [], "inquest": [INQUEST, "run", "--"],
            "ASan": ["env", f"LD_PRELOAD={gcc_library('libasan.so')}",
                     "ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0"]}


def slow_tools() -> Tools:
    """They are far from the others, so they run once. heaptrack is spared the work on its log."""
    library = next(Path("/usr/lib").glob("**/heaptrack/libheaptrack_preload.so"))
    return {"heaptrack": ["env", f"LD_PRELOAD={library}", "DUMP_HEAPTRACK_OUTPUT=/dev/null"],
            "Valgrind": ["valgrind", "-q"]}


def measure(workload: str, prefix: list[str]) -> Cost:
    warm(2048 if GUARDED in prefix else 768)
    return cost_of([WORKLOADS, workload, *prefix], {"WORKLOAD_CACHE": str(BUILT)})


def measure_all(workloads: list[str], tools: Tools, once: Tools, rounds: int) -> Results:
    results: Results = {workload: {tool: [] for tool in {**tools, **once}} for workload in workloads}
    for workload in workloads:
        progress(workload)
        answer = measure(workload, []).output  # this also generates its input
        for tool, prefix in [*tools.items()] * rounds + [*once.items()]:
            results[workload][tool].append(measure(workload, prefix))
            if results[workload][tool][-1].output != answer:
                sys.exit(f"{workload} gave another answer under {tool}")
            results[workload][tool][-1].output = ""
    return results


def ratios(samples: dict[str, list[Cost]], tool: str) -> list[float]:
    """Each run against the native run of its own round; a single one against their median."""
    natives = [run.cpu_seconds for run in samples["native"]]
    return [run.cpu_seconds / native for run, native in
            zip(samples[tool], natives if len(samples[tool]) > 1 else [statistics.median(natives)])]


def peak(samples: list[Cost]) -> float:
    return statistics.median(sample.megabytes for sample in samples)


def cell(samples: dict[str, list[Cost]], tool: str) -> str:
    time = (spread([run.cpu_seconds for run in samples[tool]], " s") if tool == "native"
            else spread(ratios(samples, tool), "x"))
    return f"{time}, {peak(samples[tool]):.0f} MB"


def slowdowns(results: Results, tool: str) -> dict[str, float]:
    return {workload: statistics.median(ratios(samples, tool)) for workload, samples in results.items()}


def mean(results: Results, tool: str) -> float:
    return statistics.geometric_mean(slowdowns(results, tool).values())


def rows_of(results: Results) -> list[list[str]]:
    tools = list(next(iter(results.values())))
    return [["workload", *tools],
            *([name, *(cell(samples, tool) for tool in tools)] for name, samples in results.items())]


def workloads() -> list[str]:
    return subprocess.check_output([WORKLOADS, "list"], text=True).split()


def glance(chosen: list[str], rounds: int) -> list[list[str]]:
    return rows_of(measure_all(chosen, quick_tools(), {}, rounds))


def judge(report: Report, real: Results, others: Results) -> None:
    ours, asan, churn = slowdowns(real, "inquest"), slowdowns(real, "ASan"), slowdowns(others, "inquest")
    report.at_most(f"`run`, {MEAN}", mean(real, "inquest"), 1.25, "x")
    report.at_most(f"the slowest of them, {max(ours, key=ours.__getitem__)}", max(ours.values()), 1.6, "x")
    report.at_most("its time as a multiple of ASan's, at worst", max(ours[name] / asan[name] for name in ours), 1, "x")
    excess = {name: peak(samples["inquest"]) - 1.5 * peak(samples["native"])
              for name, samples in {**real, **others}.items()}
    report.at_most(f"peak memory beyond 1.5x native, at worst ({max(excess, key=excess.__getitem__)})",
                   max(excess.values()), 64, " MB")
    for name in CHURNS:
        report.at_most(name, churn[name], 3.5, "x")
    report.at_most("churn64's slowdown as a multiple of churn2's", churn["churn64"] / churn["churn2"], 1, "x")
    report.at_least(f"`{GUARDED}` against Valgrind, {MEAN}", mean(real, "Valgrind") / mean(real, GUARDED), 3, "x")


def main(report: Report, rounds: int) -> None:
    real = measure_all(REAL_PROGRAMS, quick_tools(), {GUARDED: [INQUEST, "run", GUARDED, "--"], **slow_tools()}, rounds)
    untuned = measure_all(UNTUNED, quick_tools(), slow_tools(), rounds)
    others = measure_all(["xz", *CHURNS], quick_tools(), {}, rounds)
    recursive = measure_all(["gawk"], quick_tools(), {}, rounds)
    rows = rows_of(real)
    report.table([*rows, [MEAN, "", *(f"{mean(real, tool):.2f}x" for tool in rows[0][2:])]])
    report.table(rows_of(untuned), "untuned")
    report.table(rows_of({**others, **recursive}), "extremes")
    judge(report, real, others)
    report.chart = dot_chart("CPU time as a multiple of native; further left is faster", {
        tool: {**slowdowns(real, tool), MEAN: mean(real, tool), **slowdowns(untuned, tool)}
        for tool in ("inquest", "ASan", *slow_tools())})
