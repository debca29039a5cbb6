"""Measures what `inquest run` adds to the start and end of a process, in wall time."""
import json
import statistics
import sys

from common import INQUEST, cost_of, milliseconds_cell, progress
from report import Report

COMMANDS, SINGLE_RUNS_PER_ROUND = 1000, 40


def script(commands: int) -> list[str]:
    return ["sh", "-c", f"i=0; while [ $i -lt {commands} ]; do /bin/echo $i; i=$((i + 1)); done"]


def compare(command: list[str], turns: int, locale: str = "C") -> tuple[list[float], list[float]]:
    env = {"LC_ALL": locale}
    runs = [(cost_of(command, env), cost_of([INQUEST, "run", "--", *command], env)) for _ in range(turns)]
    output = cost_of([INQUEST, "run", "--json", "-", "--", *command]).output
    checks = json.loads(output.lstrip("0123456789\n"))["summary"]["leak_checks"]
    if any(native.output != ours.output for native, ours in runs) or checks < len(runs[0][0].output.split()):
        sys.exit(f"{command} gave another answer, or was not checked")
    return [native.seconds for native, _ in runs], [ours.seconds for _, ours in runs]


def main(report: Report, rounds: int) -> None:
    progress("start-up")
    jobs = {"`true`": compare(["/bin/true"], rounds * SINGLE_RUNS_PER_ROUND),
            f"a script of {COMMANDS:,} commands": compare(script(COMMANDS), rounds),
            "the same in a UTF-8 locale": compare(script(COMMANDS), rounds, "C.UTF-8")}
    report.table([["program", "native", "`inquest run`"],
                  *([job, *map(milliseconds_cell, runs)] for job, runs in jobs.items())])
    single, many, with_locale = (1000 * statistics.median(ours - native for native, ours in zip(*runs))
                                 for runs in jobs.values())
    report.at_most("added to `true`", single, 3, " ms")
    report.at_most("added to each process of the script", many / COMMANDS, 1, " ms")
    report.at_most("the same in a UTF-8 locale, which takes 200 blocks", with_locale / COMMANDS, 1, " ms")
