"""Measures `inquest symbolize -e` beside llvm-symbolizer and addr2line, in wall time, with inlined calls."""
import json
import os
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import BUILT, INQUEST, SOURCES, gcc_library, milliseconds_cell, progress, timed
from oracle import differences, output, sample_addresses
from report import Report

MANY, UNITS, SINGLES = 10_000, 6, 10
TOOLS = {"inquest": [INQUEST, "symbolize", "-e"], "llvm-symbolizer": ["llvm-symbolizer", "-e"],
         "addr2line": ["addr2line", "--functions", "--inlines", "--demangle", "-e"]}


def templates(compiler: str) -> Path:
    source, program = SOURCES / "templates.cc", BUILT / f"templates-{compiler}"
    if program.exists() and program.stat().st_mtime > source.stat().st_mtime:
        return program
    print(f"compiling with {compiler}", file=sys.stderr)
    BUILT.mkdir(parents=True, exist_ok=True)

    def compile_unit(unit: int) -> str:
        path = f"{program}-{unit}.o"
        subprocess.run([compiler, "-std=c++17", "-O2", "-g", f"-DUNIT={unit}", "-c", source, "-o", path], check=True)
        return path

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        subprocess.run([compiler, *pool.map(compile_unit, range(UNITS)), "-o", str(program)], check=True)
    return program


def binaries() -> dict[str, Path]:
    found = {f"C++ by {compiler}": templates(compiler) for compiler in ("g++", "clang++")}
    build_id = re.findall(r"Build ID: (\w\w)(\w+)", output(["readelf", "-n", gcc_library("libc.so.6")], []))[0]
    glibc = Path("/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id))
    if glibc.exists():
        return {**found, "glibc, compressed": glibc}
    print("glibc is left out, as its debug package is not installed", file=sys.stderr)
    return found


def measure(binary: Path, batches: list[list[str]], rounds: int) -> dict[str, list[float]]:
    """For each round, the mean time for a batch."""
    inputs = ["\n".join(batch) + "\n" for batch in batches]
    times: dict[str, list[float]] = {tool: [] for tool in TOOLS}
    for _ in range(rounds):
        for tool, command in TOOLS.items():
            seconds, _ = timed(lambda: [subprocess.run([*command, str(binary)], input=text, text=True, check=True,
                                                       stdout=subprocess.DEVNULL) for text in inputs])
            times[tool].append(seconds / len(batches))
    return times


def check(binary: Path, addresses: list[str]) -> int:
    """Returns the number of frames."""
    answers = json.loads(output([INQUEST, "symbolize", "--json", "-", "-e", str(binary)], addresses))["addresses"]
    wrong = differences(binary, answers)
    if wrong or len(answers) != len(addresses):
        sys.exit(f"{len(wrong)} answers for {binary} differ from llvm-symbolizer's:\n" + "\n".join(wrong[:3]))
    return sum(len(answer["frames"]) for answer in answers)


def main(report: Report, rounds: int) -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    rows = [["binary", "addresses", *TOOLS]]
    speedups: dict[str, list[float]] = {"1 address": [], f"{MANY:,} addresses": []}
    for name, binary in binaries().items():
        progress(name)
        addresses = sample_addresses(binary, MANY)
        frames = check(binary, addresses)
        one = measure(binary, [[address] for address in addresses[:SINGLES]], rounds)
        many = measure(binary, [addresses], rounds)
        for count, times, gains in zip(["1", f"{MANY:,} ({frames:,} frames)"], [one, many], speedups.values()):
            rows.append([f"{name}, {binary.stat().st_size / 1e6:.0f} MB", count,
                         *map(milliseconds_cell, times.values())])
            ours, *peers = (statistics.median(runs) for runs in times.values())
            gains.append(min(peers) / ours)
    report.table(rows)
    for what, gains in speedups.items():
        report.at_least(f"{what}, against the faster peer, at worst", min(gains), 1, "x")
