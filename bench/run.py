#!/usr/bin/python3
"""Measures each of inquest's jobs beside its peers, and checks every answer."""
import argparse

import heap
import inspector
import leaks
import managed_heap
import outside
import production
import profiler
import symbolize

JOBS = {"leaks": leaks.main, "production": production.main, "symbolize": symbolize.main, "outside": outside.main,
        "profile": profiler.main, "inspect": inspector.main, "dotnet-heap": managed_heap.main}


def main() -> None:
    workloads = heap.workloads()
    known = [*workloads, *JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", action="append", default=[], choices=["asan", "valgrind"])
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.names) <= set(known):
        parser.error(f"give at least one round, and names from: {' '.join(known)}")
    chosen = arguments.names or known
    if set(chosen) & set(workloads):
        heap.main([name for name in chosen if name in workloads], arguments.without, arguments.rounds)
    for name, job in JOBS.items():
        if name in chosen:
            job(arguments.rounds)


if __name__ == "__main__":
    main()
