"""`inquest dump --fork`."""
import contextlib
import json
import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from commands import command, stacks
from harness import INQUEST, SANITIZED, TIMEOUT, build
from waiter import await_status, gdb, places, places_by_gdb, status_of, tasks, waiting

UNHARMED = "0 surprises\ndone\n"


def counting():
    return waiting("counts", program=build("dumped.c"), rests=False)


def children(pid):
    return [int(word) for task in tasks(pid) for word in (task / "children").read_text().split()]


@contextlib.contextmanager
def held_up(pid):
    """The dump does not fit into the pipe. Gives the dumper and the copy."""
    with subprocess.Popen([SANITIZED, "dump", str(pid), "--fork", "-o", "-"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as dumper:
        try:
            assert dumper.stdout.read(4) == b"\x7fELF"
            yield dumper, children(pid)[-1]
        finally:
            dumper.kill()


def test_every_kind_of_memory_is_of_one_moment_while_the_process_runs_on(tmp_path):
    with counting() as process, held_up(process.pid) as (dumper, copy):
        assert status_of(process.pid, "TracerPid") == "0" and status_of(copy, "Name") == "inquest-copy"
        assert os.listdir(f"/proc/{copy}/fd") == [] and Path(f"/proc/{copy}/oom_score_adj").read_text() == "1000\n"
        (tmp_path / "core").write_bytes(b"\x7fELF" + dumper.communicate(timeout=TIMEOUT)[0])
        assert dumper.returncode == 0 and children(process.pid) == []
        assert process.communicate(timeout=TIMEOUT)[0] == UNHARMED
    shown = gdb(build("dumped.c"), tmp_path / "core", *(f"-ex=print *counters[{i}]" for i in range(4)),
                "-ex=print heap[(32 << 20) - 1] + 0")
    *counters, last = map(int, re.findall(r"^\$\d = (\d+)", shown, re.M))
    assert len(counters) == 4 and max(counters) - 1 <= min(counters) > 0 and last == ord("x")
    assert b"inquest-copy" not in (tmp_path / "core").read_bytes()


@pytest.mark.parametrize("options", [[], ["--on=crash", "--on=every=1ms"]], ids=["once", "watched"])
def test_waiting_threads_notice_nothing(options, tmp_path):
    with waiting("at_rest") as process:
        live = places(stacks(process.pid))
        done = command("dump", process.pid, "--fork", "-o", tmp_path / "core", "--json=-", *options)
        assert json.loads(done.stdout)["dumps"][0]["forked"] and children(process.pid) == []
        assert process.communicate(timeout=TIMEOUT)[0] == UNHARMED
    assert places_by_gdb(build("waiting.c"), tmp_path / "core") == live


def test_the_copy_ends_with_inquest_and_its_death_fails_the_dump():
    with counting() as process:
        with held_up(process.pid) as (dumper, copy):
            os.kill(copy, signal.SIGKILL)
            assert b"the copy of process" in dumper.communicate(timeout=TIMEOUT)[1] and dumper.returncode == 1
            assert children(process.pid) == []
        with held_up(process.pid) as (dumper, copy):
            dumper.kill()
            await_status(copy, "State", "Z")
        assert process.communicate(timeout=TIMEOUT)[0] == UNHARMED


@pytest.mark.parametrize("case", ["counts", "sleeps"])
def test_killing_inquest_in_the_middle_of_the_call_does_no_harm(case):
    """All signals are blocked in the thread just while it runs our code."""
    chance, caught = random.Random(5), 0
    with waiting(case, program=build("dumped.c"), rests=False) as process:
        for _ in range(2000):
            with subprocess.Popen([INQUEST, "dump", str(process.pid), "--fork", "-o", "/dev/null"],
                                  stderr=subprocess.DEVNULL) as dumper:
                while not int(status_of(process.pid, "SigBlk"), 16) and dumper.poll() is None:
                    pass
                for _ in range(chance.randrange(8)):
                    os.sched_yield()
                dumper.kill()
            await_status(process.pid, "SigBlk", "0" * 16)
            caught += dumper.returncode == -signal.SIGKILL
            if caught == 40:
                break
        assert process.communicate(timeout=TIMEOUT)[0] == UNHARMED and caught > 0


def test_a_suspended_process_is_dumped_as_it_stands(tmp_path):
    with waiting("crowd", 1) as process:
        process.send_signal(signal.SIGSTOP)
        await_status(process.pid, "State", "T")
        done = command("dump", process.pid, "--fork", "-o", tmp_path / "core")
        assert done.returncode == 0 and "was not forked" in done.stderr
        await_status(process.pid, "State", "T")


def test_a_seccomp_filter_is_a_reason_to_refuse(tmp_path):
    with waiting("sandboxed", program=build("dumped.c")) as process:
        done = command("dump", process.pid, "--fork", cwd=tmp_path)
        assert done.returncode == 1 and "seccomp" in done.stderr and process.poll() is None


@pytest.mark.needs_root
@pytest.mark.parametrize("cache, status", [(0, 1), (900 << 20, 0)], ids=["full", "cached"])
def test_a_cgroup_without_headroom_is_a_reason_to_refuse(cache, status, tmp_path):
    """In a mount namespace, inquest is shown files of our making for both versions of cgroups."""
    for folder, names in (".", "memory.max memory.current"), ("memory", "memory.limit_in_bytes memory.usage_in_bytes"):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, megabytes in zip(names.split(), (1000, 990)):
            (tmp_path / folder / name).write_text(f"{megabytes << 20}\n")
        (tmp_path / folder / "memory.stat").write_text(f"anon 1\ninactive_file {cache}\ntotal_inactive_file {cache}\n")
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    with counting() as process:
        done = command("dump", process.pid, "--fork", "-o", "/dev/null",
                       prefix=["unshare", "--mount", "sh", "-c", script, tmp_path])
    assert done.returncode == status and ("has 10 MB to spare" in done.stderr) == bool(status), done.stderr
