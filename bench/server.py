"""Measures MariaDB under sysbench: native, under `inquest run`, with every check, and under Helgrind.

A server of each kind stays up, and they take turns under load in short slices.
"""
import contextlib
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from common import INQUEST, progress, spread
from mariadb import MariaDB
from report import Report

CLIENTS, SLICE_SECONDS, SLICES_PER_ROUND = 16, 2, 3
RUN, CHECKED = "`inquest run`", "`inquest run --check all`"


def throughput(database: MariaDB, seconds: int = SLICE_SECONDS) -> float:
    text = database.sysbench(f"--threads={CLIENTS}", f"--time={seconds}", "--rand-type=uniform", "run")
    return float(re.findall(r"transactions: +\d+ +\(([\d.]+) per sec", text)[0])


def start(stack: contextlib.ExitStack, folder: Path, prefix: list[str], *options: str) -> MariaDB:
    folder.mkdir()
    database = MariaDB(folder)
    with database.running([]):  # to fill the tables at full speed
        pass
    stack.enter_context(database.running(prefix, *options))
    throughput(database)
    return database


def assert_sound(database: MariaDB) -> None:
    if database.query("select count(*), sum(id) from sbtest.sbtest1") != "5000\t12502500\n":
        sys.exit("MariaDB gave a wrong answer")


def main(report: Report, rounds: int) -> None:
    progress("MariaDB")
    with tempfile.TemporaryDirectory() as top:
        tools: dict[str, list[str]] = {"native": [], RUN: [INQUEST, "run", "--json", f"{top}/run.json", "--"],
                                       CHECKED: [INQUEST, "run", "--check=all", "--json", f"{top}/all.json", "--"]}
        rates: dict[str, list[float]] = {tool: [] for tool in tools}
        with contextlib.ExitStack() as stack:
            servers = {tool: start(stack, Path(top) / str(index), tools[tool]) for index, tool in enumerate(tools)}
            for tool in [*tools] * rounds * SLICES_PER_ROUND:
                rates[tool].append(throughput(servers[tool]))
            for database in servers.values():
                assert_sound(database)
        if any(json.loads(path.read_text())["summary"]["status"] for path in Path(top).glob("*.json")):
            sys.exit("inquest found an error in MariaDB")
        with contextlib.ExitStack() as stack:
            helgrind = ["valgrind", "--tool=helgrind", "--log-file=/dev/null", "--fair-sched=yes"]
            database = start(stack, Path(top) / "helgrind", helgrind, "--innodb-use-native-aio=0",
                             "--loose-innodb-buffer-pool-size-max=128M")  # Valgrind can give it neither
            rates["Helgrind"] = [throughput(database, 5 * SLICE_SECONDS)]
            assert_sound(database)

    def shares(tool: str, base: str) -> list[float]:
        return [100 * rate / other for rate, other in zip(rates[tool], rates[base])]

    report.table([["server", "transactions a second", "share of native"],
                  *([tool, spread(runs, "", 0), spread(shares(tool, "native"), "%", 1) if tool != "native" else ""]
                    for tool, runs in rates.items())])
    report.at_least("MariaDB's throughput under `run`", statistics.median(shares(RUN, "native")), 90, "%")
    report.at_most("time that `--check all` adds to that", statistics.median(shares(RUN, CHECKED)) - 100, 30, "%")
