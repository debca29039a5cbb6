"""Starts programs/Troubles.cs, and asks about it."""
import collections

import dotnets
from commands import answers, as_json
from managed import program

SOURCE = "Troubles.cs"
SMALL_HEAP = {"DOTNET_GCHeapHardLimit": "0x2000000"}


def troubles(major):
    """Optimization makes a state machine a struct, so one runtime gets it."""
    return program(SOURCE, major, *(["-optimize"] if major == 9 else []))


def analyze(target, major):
    return as_json("analyze", target, "--dac", dotnets.framework(major))


def ask(target, major, *lines):
    return dict(zip(lines, answers(target, *lines, options=["--dac", dotnets.framework(major)])))


def kinds(findings):
    return [finding["kind"] for finding in findings]


def await_waits(process, major, is_all):
    """A thread spins for a while before it blocks."""
    while not is_all(collections.Counter(lock["kind"] for lock in
                                         ask(process.pid, major, "locks -all")["locks -all"]["locks"])):
        continue
