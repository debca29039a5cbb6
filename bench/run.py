#!/usr/bin/python3
"""Measures each of inquest's jobs beside its peers, checks every answer, and rewrites docs/performance.md."""
import argparse

import heap
import inspector
import leaks
import managed_heap
import outside
import production
import profiler
import scale
import server
import startup
import steady
import symbolize
from common import ROOT
from report import TARGETS_HEAD, Report, print_rows

PAGE = ROOT / "docs" / "performance.md"
JOBS = {"heap": heap.main, "steady": steady.main, "server": server.main, "startup": startup.main,
        "production": production.main, "leaks": leaks.main, "symbolize": symbolize.main, "outside": outside.main,
        "profile": profiler.main, "inspect": inspector.main, "dotnet-heap": managed_heap.main, "scale": scale.main}


def main() -> None:
    workloads = heap.workloads()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"jobs, of {', '.join(JOBS)} (default: all); or workloads, of {', '.join(workloads)}, "
                             "which get a quick look beside ASan that is not written down")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-write", action="store_true", help="only print the results")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.names) <= {*workloads, *JOBS}:
        parser.error(f"give at least one round, and names from: {' '.join([*JOBS, *workloads])}")
    if set(arguments.names) & set(workloads):
        print_rows(heap.glance([name for name in arguments.names if name in workloads], arguments.rounds))
    targets = []
    for name in (name for name in JOBS if name in (arguments.names or JOBS)):
        report = Report(name)
        JOBS[name](report, arguments.rounds)
        targets += report.targets
        if not arguments.no_write:
            PAGE.write_text(report.written_into(PAGE.read_text(), list(JOBS)))
        if report.chart and not arguments.no_write:
            PAGE.with_suffix(".svg").write_text(report.chart)
    if targets:
        print_rows([TARGETS_HEAD, *targets])


if __name__ == "__main__":
    main()
