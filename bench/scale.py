"""Runs each job at its size and at ten times that, once, to see that time and memory grow no faster than the work."""
import json
import sys
from typing import Callable

import managed_heap
import startup
import symbolize
from common import INQUEST, Cost, compiled, cost_of, progress, started, warm
from oracle import sample_addresses
from outside import idling
from report import Report

ALLOWED_GROWTH = 13  # the larger run has less of its data in the caches


def checked(cost: Cost, is_right: bool) -> Cost:
    if not is_right:
        sys.exit(f"a wrong answer:\n{cost.output[:2000]}")
    return cost


def churn(operations: int) -> Cost:
    command = [compiled("churn.c", "churn-scale", "-pthread", "-fno-builtin"), operations // 312_500, operations]
    cost = cost_of([INQUEST, "run", "--", *command])
    return checked(cost, cost.output == cost_of(command).output)


def processes(count: int) -> Cost:
    cost = cost_of([INQUEST, "run", "--", *startup.script(count)])
    return checked(cost, len(cost.output.split()) == count)


def stacks(threads: int) -> Cost:
    with idling(threads, 0) as process:
        cost = cost_of([INQUEST, "stacks", process.pid])
    return checked(cost, f"{threads + 1:,} threads" in cost.output and "wait_for_lock" in cost.output)


def probes(count: int) -> Cost:
    with idling(200, 0) as process:
        cost = cost_of([INQUEST, "profile", process.pid, "--probes", count, "--sleep", "1ms", "--json", "-"])
    return checked(cost, json.loads(cost.output)["probes"] == count)


def dump(megabytes: int) -> Cost:
    with idling(1, megabytes) as process:
        cost = cost_of(["sh", "-c", '"$0" dump $1 -o - | wc -c', INQUEST, process.pid])
    return checked(cost, int(cost.output) > megabytes << 20)


def addresses(count: int) -> Cost:
    binary = symbolize.templates("g++")
    cost = cost_of([INQUEST, "symbolize", "--json", "-", "-e", binary], text="\n".join(sample_addresses(binary, count)))
    return checked(cost, len(json.loads(cost.output)["addresses"]) == count)


def log_lines(count: int) -> Cost:
    program = compiled("hold.c", "hold")
    agent = INQUEST.replace("/build/inquest", "/build/libinquest.so")
    report = cost_of(["sh", "-c", 'LD_PRELOAD=$0 "$1" 10 2>&1', agent, program]).output
    filler = "Dec 24 10:00:01 shop server[412]: a request was served in 12 ms\n" * (100 - report.count("\n"))
    cost = cost_of([INQUEST, "symbolize"], text=(filler + report) * (count // 100))
    return checked(cost, cost.output.count("hold.c:") == count // 100)


def blocks(count: int) -> Cost:
    with started([compiled("hold.c", "hold"), count]) as (_, pid):
        warm(20 * count >> 20)
        cost = cost_of([INQUEST, "inspect", pid, "--json", "-", "-c", "dumpheap -stat"])
    return checked(cost, json.loads(cost.output)["commands"][0]["count"] == count + 4)


def objects(question: str) -> Callable[[int], Cost]:
    def ask(count: int) -> Cost:
        with started(managed_heap.holder(count)) as (process, _):
            line, expected = managed_heap.questions(process.pid, count)[question]
            return managed_heap.run(managed_heap.ours(process.pid, line), expected, count)
    return ask


JOBS: list[tuple[str, str, int, Callable[[int], Cost]]] = [
    ("`run`", "allocations, on 64 threads for each 20 million", 20_000_000, churn),
    ("`run`", "processes", startup.COMMANDS, processes),
    ("`stacks`", "threads", 2000, stacks),
    ("`profile`", "probes of 200 threads", 200, probes),
    ("`dump`", "MB", 1024, dump),
    ("`symbolize -e`", "addresses", symbolize.MANY, addresses),
    ("`symbolize`", "log lines", 100_000, log_lines),
    ("`dumpheap -stat`", "blocks", 10_000_000, blocks),
    ("`dumpheap -stat`", ".NET objects", managed_heap.COUNT, objects("dumpheap -stat")),
    ("`gcroot`", ".NET objects", managed_heap.COUNT, objects("gcroot")),
]


def main(report: Report, rounds: int) -> None:
    rows = [["job", "size", "at that size", "at ten times that", "growth of time", "of memory"]]
    growths = {}
    for job, unit, size, work in JOBS:
        progress(f"{job} on ten times the {unit}")
        small, large = work(size), work(10 * size)
        both = growths[f"{job}, {unit}"] = large.seconds / small.seconds, large.megabytes / small.megabytes
        rows.append([job, f"{size:,} {unit}",
                     *(f"{cost.seconds:.2f} s, {cost.megabytes:,.0f} MB" for cost in (small, large)),
                     *(f"{growth:.1f}x" for growth in both)])
    report.table(rows)
    for index, what in enumerate(["time", "memory"]):
        worst = max(growths, key=lambda name: growths[name][index])
        report.at_most(f"growth of {what} at ten times the size, at worst ({worst})", growths[worst][index],
                       ALLOWED_GROWTH, "x")
