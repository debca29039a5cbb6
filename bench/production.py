"""Measures what is meant to stay on, `--production` and the crash reporter, on the six real programs.

Their cost is below the noise of a shared machine, so this takes many rounds, with a second native run as a control.
"""
import statistics

import heap
from common import INQUEST, print_rows, print_target

TOOLS: dict[str, list[str]] = {
    "native": [],
    "--production": [INQUEST, "run", "--production", "--"],
    "catch": [INQUEST, "catch", "--"],
    "native again": [],
}


def main(rounds: int) -> None:
    results = heap.measure_all(heap.REAL_PROGRAMS, TOOLS, 2 * rounds)
    others = list(TOOLS)[1:]

    def best(workload: str, tool: str) -> float:
        """Noise only adds time, so the faster half of the runs tells the most."""
        times = sorted(sample.seconds for sample in results[workload][tool])
        return statistics.mean(times[:rounds])

    ratios = {tool: [best(workload, tool) / best(workload, "native") for workload in results] for tool in others}
    means = {tool: statistics.geometric_mean(values) for tool, values in ratios.items()}
    print_rows([["workload", *others],
                *([workload, *(f"{ratios[tool][row]:.3f}x, {heap.peak(samples[tool]):.0f} MB" for tool in others)]
                  for row, (workload, samples) in enumerate(results.items())),
                ["mean of six", *(f"{means[tool]:.3f}x" for tool in others)]])
    print_target("--production", 100 * (means["--production"] - 1), 3, "%")
    print()
