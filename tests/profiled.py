"""Starts programs/contended.c, and `inquest profile` beside it."""
import os
import re
from pathlib import Path

from commands import command_in_background
from harness import build
from waiter import waiting


def contended(*words, flags=(), rests=False, **options):
    return waiting(*words, program=build("contended.c", *flags), rests=rests, **options)


def profiling(*words, **options):
    return command_in_background("profile", *words, **options)


def await_probes(process, count):
    """Each probe ends in a sleep."""
    def sleeps():
        return int(re.search(r"\nvoluntary_ctxt_switches:\t(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    enough = sleeps() + count
    while sleeps() < enough:
        os.sched_yield()
