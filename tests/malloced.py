"""Starts programs/malloced.c, on this machine's glibc or another."""
import contextlib
import json
import re

from harness import INQUEST, ROOT, build, execute
from waiter import await_rest, waiting

OTHER_GLIBCS = {path.name: next(path.rglob("libc.so.6")).parent for path in sorted(ROOT.glob("build/glibc/*"))}
LINKED = {"own": (), "static": ("-static", "-s"), "fixed-address": ("-no-pie", "-fno-pie")}


def glibc_version(folder):
    return int(re.search(rb"release version 2\.(\d+)", (folder / "libc.so.6").read_bytes())[1])


def linked_to(folder):
    loader = folder / "ld-linux-x86-64.so.2"
    return ("-nodefaultlibs", *map(str, [folder / "libpthread.so.0", folder / "libc.so.6", loader]),
            f"-Wl,--dynamic-linker={loader},-rpath,{folder},--disable-new-dtags")


def program_for(glibc):
    return build("malloced.c", *(LINKED[glibc] if glibc in LINKED else linked_to(OTHER_GLIBCS[glibc])))


@contextlib.contextmanager
def malloced(*words, glibc="own", program=None, environment=(), rests=True):
    with waiting(*words, program=program or program_for(glibc), prefix=["env", *environment], rests=False) as process:
        process.facts = json.loads(process.stdout.readline())
        if rests:
            await_rest(process.inner_pid)
        yield process


def core_of(process, folder, *options):
    done = execute([INQUEST, "dump", process.inner_pid, "-o", folder / "dump.core", *options])
    assert done.returncode == 0, done.stderr
    return folder / "dump.core"
