"""Watches the resident memory of `inquest run` through ten minutes of churn. The runs go on side by side."""
from concurrent.futures import ThreadPoolExecutor

from common import INQUEST, compiled, cost_of, progress
from report import Report

SECONDS = 600
PARTS = 6  # each has every size of block
TOOLS: dict[str, list[str]] = {"native": [], "inquest": [INQUEST, "run", "--"]}
CHURNS: dict[str, list[str]] = {"the same sizes": [], "shifting sizes": ["shifting"]}


def main(report: Report, rounds: int) -> None:
    progress("ten minutes of churn")
    program = compiled("steady.c", "steady")

    def peaks(run: tuple[str, str]) -> list[int]:
        megabytes = [int(line) for line in cost_of([*TOOLS[run[1]], program, SECONDS, *CHURNS[run[0]]]).output.split()]
        step = len(megabytes) // PARTS
        return [max(megabytes[start:start + step]) for start in range(0, len(megabytes), step)]

    runs = [(churn, tool) for churn in CHURNS for tool in TOOLS]
    with ThreadPoolExecutor(len(runs)) as pool:
        results = dict(zip(runs, pool.map(peaks, runs)))
    report.table([["churn", "tool", *(f"to {SECONDS * (part + 1) // PARTS} s" for part in range(PARTS))],
                  *([*run, *(f"{value} MB" for value in values)] for run, values in results.items())])
    for churn in CHURNS:
        ours = results[churn, "inquest"]
        report.at_most(f"{churn}: growth over the last 400 s", 100 * (ours[-1] / ours[1] - 1), 2, "%")
        report.at_most(f"{churn}: beyond 1.5x native", max(ours) - 1.5 * max(results[churn, "native"]), 64, " MB")
