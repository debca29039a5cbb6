"""Measures what is meant to stay on, `--production` and the crash reporter, on the six real programs.

Their cost is below the noise of a shared machine, so this takes many rounds, with a second native run as a control.
"""
import statistics

import heap
from common import INQUEST
from report import Report

TOOLS: dict[str, list[str]] = {
    "native": [],
    "--production": [INQUEST, "run", "--production", "--"],
    "catch": [INQUEST, "catch", "--"],
    "native again": [],
}


def main(report: Report, rounds: int) -> None:
    results = heap.measure_all(heap.REAL_PROGRAMS, TOOLS, {}, 2 * rounds)
    others = list(TOOLS)[1:]

    def best(workload: str, tool: str) -> float:
        """Noise only adds time, so the faster half of the runs tells the most."""
        times = sorted(sample.cpu_seconds for sample in results[workload][tool])
        return statistics.mean(times[:rounds])

    ratios = {tool: [best(workload, tool) / best(workload, "native") for workload in results] for tool in others}
    means = {tool: statistics.geometric_mean(values) for tool, values in ratios.items()}
    report.table([["workload", *others],
                  *([workload, *(f"{ratios[tool][row]:.3f}x, {heap.peak(samples[tool]):.0f} MB" for tool in others)]
                    for row, (workload, samples) in enumerate(results.items())),
                  [heap.MEAN, *(f"{means[tool]:.3f}x" for tool in others)]])
    report.at_most("time added by `--production`", 100 * (means["--production"] - 1), 2, "%")
    noise = max(abs(ratio - 1) for ratio in ratios["native again"])
    report.verdict("time added by `catch`", f"{100 * (means['catch'] - 1):.2f}%",
                   f"within the noise, {100 * noise:.1f}%",
                   means["catch"] - 1 <= noise)
