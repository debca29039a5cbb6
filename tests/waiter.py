"""Starts programs/waiting.c, and compares its stacks with gdb's."""
import contextlib
import os
import re
import subprocess
from pathlib import Path

from harness import build, execute


def tasks(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def status_of(pid, key):
    return re.search(rf"^{key}:\t(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def await_status(pid, key, value):
    while status_of(pid, key) != value:
        os.sched_yield()


def await_rest(pid):
    while any(re.search(r"\nState:\t[Rt]", (task / "status").read_text(errors="replace")) for task in tasks(pid)):
        os.sched_yield()


@contextlib.contextmanager
def waiting(*words, flags=(), program=None, prefix=(), rests=True):
    line = [*prefix, program or build("waiting.c", *flags), *words]
    with subprocess.Popen([str(word) for word in line], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            process.inner_pid = int(process.stdout.readline())
            if rests:
                await_rest(process.pid)
            yield process
        finally:
            process.kill()


def named(result):
    return {thread.get("name"): thread for thread in result["threads"]}


def places(result):
    """For each thread, the function and line of each frame in the test's own files."""
    return {thread["tid"]: [(frame["function"], frame["line"]) for frame in thread["frames"]
                            if "/programs/" in frame.get("file", "")] for thread in result["threads"]}


def gdb(*words):
    return execute(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *words]).stdout


def places_by_gdb(*target):
    parts = re.split(r"^Thread \d+ .*?(?:LWP|process) (\d+).*$", gdb(*target, "-ex", "thread apply all bt"),
                     flags=re.M)
    frame = re.compile(r"^#\d+ +(?:0x\w+ in )?(\w+) .*programs/\w+\.[ch]:(\d+)$", re.M)
    return {int(tid): [(name, int(line)) for name, line in frame.findall(text)]
            for tid, text in zip(parts[1::2], parts[2::2])}
