"""`inquest dump` on a crash, an exit or a signal, and `--dump` under the launcher."""
import contextlib
import json
import os
import random
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from commands import command, stacks
from harness import AGENT, INQUEST, NAMESPACE, SANITIZED, TIMEOUT, build, execute, marked_line, run
from waiter import await_status, gdb, places, status_of, waiting

NO_CORE = ["prlimit", "--core=0"]
FAULT = ("faults", marked_line("dumped.c", None, "fault"))


def dumped(*words, prefix=()):
    return waiting(*words, program=build("dumped.c"), prefix=[*NO_CORE, *prefix])


@contextlib.contextmanager
def watching(pid, folder, *words, inquest=SANITIZED):
    with subprocess.Popen([inquest, "dump", str(pid), "--out", folder, "--json", "-", *words], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as dumper:
        try:
            assert "watching process" in dumper.stderr.readline()
            yield dumper
        finally:
            dumper.kill()


def dumps_of(dumper):
    output, errors = dumper.communicate(timeout=TIMEOUT)
    dumps = json.loads(output)["dumps"]
    assert dumper.returncode == (0 if dumps else 1) and "Sanitizer" not in errors, errors
    return dumps


def dumps_after_a_word(folder, words, *options):
    with dumped(*words) as process, watching(process.pid, folder, *options) as dumper:
        output = process.communicate("\n", timeout=TIMEOUT)[0]
        return dumps_of(dumper), process.returncode, output


def assert_shows_the_fault(core):
    shown = gdb(build("dumped.c"), core, "-ex", "print $_siginfo._sifields._sigfault.si_addr", "-ex", "bt 1")
    assert "terminated with signal SIGSEGV" in shown and "$1 = (void *) 0x18" in shown
    assert re.search(rf"#0 .*faults .*dumped.c:{FAULT[1]}", shown), shown


@pytest.mark.parametrize("options", [["--on=crash"], ["--on=crash", "--mini", "--on=rss=99%"], ["--on=exit", "--fork"],
                                     ["--on=signal=segv"]], ids=range(4))
def test_a_crash_names_its_signal_and_puts_its_thread_first(options, tmp_path):
    [dump], status, _ = dumps_after_a_word(tmp_path, ["crashes_in_a_new_thread"], *options)
    assert (status, dump["signal"], dump["threads"]) == (-signal.SIGSEGV, "SIGSEGV", 3)
    assert places(stacks(dump["path"]))[dump["tid"]][0] == FAULT
    assert_shows_the_fault(dump["path"])


@pytest.mark.parametrize("options", [[], ["--mini"]], ids=["full", "mini"])
def test_lldb_and_eu_stack_open_a_dump(options, tmp_path):
    [dump], _, _ = dumps_after_a_word(tmp_path, ["crashes_in_a_new_thread"], "--on=crash", *options)
    shown = execute(["lldb", "--no-lldbinit", "--batch", "--core", dump["path"], build("dumped.c"),
                     "-o", "bt all"]).stdout
    assert re.search(rf"stop reason = signal SIGSEGV.*\n.*frame #0: .*`faults.* at dumped.c:{FAULT[1]}", shown), shown
    assert "`polls" in shown and "`main" in shown
    shown = execute(["eu-stack", "--core", dump["path"]]).stdout
    assert {"faults", "polls", "main"} <= set(shown.split()), shown


def test_a_fault_is_a_crash_only_if_the_process_dies_of_it(tmp_path):
    assert dumps_after_a_word(tmp_path, ["recovers"], "--on=crash") == ([], 0, "done\n")
    [dump], status, _ = dumps_after_a_word(tmp_path, ["gives_up"], "--on=crash", "--count=2")
    assert status == -signal.SIGSEGV and FAULT in places(stacks(dump["path"]))[dump["tid"]]


def test_a_death_by_seccomp_is_a_crash(tmp_path):
    [dump], status, _ = dumps_after_a_word(tmp_path, ["sandboxed"], "--on=crash")
    assert (status, dump["reason"]) == (-signal.SIGSYS, "it has crashed with SIGSYS")


@pytest.mark.parametrize("code", [0, 7])
def test_an_exit_has_every_thread_and_the_one_that_called_it_first(code, tmp_path):
    [dump], status, _ = dumps_after_a_word(tmp_path, ["exits_in_a_thread", code], "--on=exit")
    assert (status, dump["reason"], dump["threads"]) == (code, f"it is exiting with status {code}", 5)
    assert re.search(r" in exits ", gdb(build("dumped.c"), dump["path"], "-ex", "bt"))


@pytest.mark.parametrize("number, trigger, reasons", [
    (signal.SIGTERM, "exit", ["it is being ended by SIGTERM"]), (signal.SIGTERM, "crash", []),
    (signal.SIGKILL, "exit", [])], ids=range(3))
def test_an_end_from_outside(number, trigger, reasons, tmp_path):
    with dumped("crashes_in_a_new_thread") as process, watching(process.pid, tmp_path, "--on", trigger) as dumper:
        process.send_signal(number)
        assert [dump["reason"] for dump in dumps_of(dumper)] == reasons and process.wait(TIMEOUT) == -number


@pytest.mark.parametrize("how", ["--mini", "--fork"])
def test_chosen_signals_are_dumped_and_all_are_delivered(how, tmp_path):
    with dumped("takes_signals") as process, watching(process.pid, tmp_path, "--on=signal=USR1", "--on=signal=40", how,
                                                      "--count=2", "--cool-down=0") as dumper:
        for number in signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR1:
            process.send_signal(number)
            assert process.stdout.readline() == f"signal {number:d}\n"
            while number == signal.SIGUSR1 and "wrote" not in dumper.stderr.readline():
                assert dumper.poll() is None
        assert [(dump["signal"], "forked" in dump) for dump in dumps_of(dumper)] == [("SIGUSR1", how == "--fork")] * 2
        assert process.communicate(timeout=TIMEOUT)[0] == "done\n"


def test_job_control_works_and_an_ignored_signal_interrupts_nothing(tmp_path):
    with dumped("ignores_signals") as process, watching(process.pid, tmp_path, "--on=crash") as dumper:
        assert process.communicate("\n", timeout=TIMEOUT)[0] == "0 surprises\ndone\n" and dumps_of(dumper) == []
    with dumped("takes_signals") as process, watching(process.pid, tmp_path, "--on=crash") as dumper:
        for attached in True, False:
            process.send_signal(signal.SIGSTOP)
            assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
            process.send_signal(signal.SIGUSR1)
            if not attached:
                dumper.kill()
                await_status(process.pid, "State", "T")
            assert int(status_of(process.pid, "ShdPnd"), 16) == 1 << signal.SIGUSR1 - 1
            process.send_signal(signal.SIGCONT)
            assert process.stdout.readline() == f"signal {signal.SIGUSR1:d}\n"


def test_killing_the_watcher_loses_no_signal(tmp_path):
    chance = random.Random(5)
    with waiting("signalled", rests=False) as process:
        for turn in range(100):
            options = ["--on=every=0.1ms", "--count=1000", "--mini"] if turn % 2 else []
            with watching(process.pid, tmp_path, "--on=crash", *options, inquest=INQUEST):
                for _ in range(chance.randrange(30)):
                    os.sched_yield()
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"


def test_dumps_of_threads_that_come_and_go_without_a_main_one(tmp_path):
    with waiting("without_a_main_thread", rests=False) as process:
        with watching(process.pid, tmp_path, "--on=exit", "--on=every=1ms", "--count=30", "--mini") as dumper:
            assert {dump["reason"] for dump in dumps_of(dumper)} == {"the interval has passed"}
        with watching(process.pid, tmp_path, "--on=exit") as dumper:
            assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\n"
            assert [dump["reason"] for dump in dumps_of(dumper)] == ["it is exiting with status 0"]


def test_the_first_process_of_a_namespace_still_dies_of_its_fault(tmp_path):
    with dumped("crashes_in_a_new_thread", prefix=[*NAMESPACE, "--kill-child"]) as outer:
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        with watching(pid, tmp_path, "--on=crash", "--count=9") as dumper:
            os.kill(pid, signal.SIGABRT)  # which it is immune to
            outer.communicate("\n", timeout=TIMEOUT)
            [dump] = dumps_of(dumper)
    assert dump["signal"] == "SIGSEGV" and outer.returncode != 0
    assert {inner: name for _, inner, name in thread_note(dump["path"])} == {1: "dumped", 2: "dumped", 3: "culprit"}


def thread_note(core):
    """Reads it as docs/formats.md says."""
    data = Path(core).read_bytes()
    at = data.index(struct.pack("<I", 0x494e5101) + b"INQUEST\0")
    size, _, _, version, step = struct.unpack_from("<II8sII", data, at - 4)
    assert version == 1
    entries = [struct.unpack_from("<iiI16s", data, start) for start in range(at + 20, at + 12 + size, step)]
    return [(tid, inner, name.rstrip(b"\0").decode()) for tid, inner, _, name in entries]


def test_a_program_is_dumped_at_its_crash_after_an_exec(tmp_path):
    done = command("dump", "--on=exit", "-o", tmp_path / "core", "--exec", 'echo "got $INQUEST_DUMP"', "--",
                   build("dumped.c"), "execs_in_a_thread", prefix=NO_CORE)
    assert done.returncode == 128 + signal.SIGSEGV and done.stdout.strip().isdigit() and "got /" in done.stderr
    assert_shows_the_fault(tmp_path / "core")


@pytest.mark.parametrize("words, status, message, count", [
    (["--", "sh", "-c", "exit 3"], 3, "", 0), (["--", "sh", "-c", "kill -ABRT $$"], 134, "crashed with SIGABRT", 1),
    (["--on=every=1ms", "--exec", "kill $PPID", "--", "sleep", "100"], 143, "interval", 1),
    (["--on=every=1ms", "--on=crash", "--count=9", "--mini", "--exec", "kill $PPID", "--", "sleep", "100"], 143,
     "interval", None),
    (["--", "/no/such"], 127, "cannot run /no/such", 0), (["--", "/"], 126, "cannot run /", 0),
    (["--on=exit", "-o", "/dev/full", "--", "true"], 125, "No space left", 0), (["--"], 2, "give one target", 0),
    (["-o", "-", "--", "true"], 2, "is the program's", 0),
    (["--on=signal=KILL", "--", "true"], 2, "other than KILL", 0),
    (["--fork", "--mini", "--", "true"], 2, "for full dumps", 0)], ids=range(11))
def test_the_status_of_a_program(words, status, message, count, tmp_path):
    done = command("dump", *words, cwd=tmp_path, prefix=NO_CORE)
    assert done.returncode == status and (message in done.stderr if message else not done.stderr), done.stderr
    assert count is None or len(list(tmp_path.iterdir())) == count


@pytest.mark.parametrize("trigger", ["crash", "threads=99"])
def test_ctrl_z_suspends_a_program_and_inquest(trigger, tmp_path):
    with subprocess.Popen([SANITIZED, "dump", "--on", trigger, "--", build("dumped.c"), "takes_signals"], cwd=tmp_path,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        job.send_signal(signal.SIGCONT)
        assert job.communicate(timeout=TIMEOUT)[0] == "done\n" and job.returncode == 0


@pytest.mark.parametrize("verb, prefix", [("catch", []), ("run", []), ("catch", NAMESPACE)], ids=range(3))
def test_the_launcher_leaves_a_core_at_a_crash(verb, prefix, tmp_path):
    result = run(*prefix, build("dumped.c"), "crashes_in_a_new_thread", verb=verb, mode="sanitized", prefix=NO_CORE,
                 options=["--dump", "--out", tmp_path])
    [core] = [path for path in tmp_path.glob("*.core") if thread_note(path)[0][2] == "culprit"]
    assert result.findings[0]["kind"] == "crash" and f"wrote {core}" in result.stderr
    assert_shows_the_fault(core)
    assert " polls (" in gdb(build("dumped.c"), core, "-ex", "thread apply all bt")


def test_the_launcher_leaves_a_core_at_a_heap_error(tmp_path):
    assert run(build("dumped.c"), "overflows", mode="sanitized", options=["--dump"], cwd=tmp_path).status == 99
    [core] = tmp_path.iterdir()
    line = marked_line("dumped.c", "overflows", "fault")
    assert re.search(rf"overflows \(\) at .*dumped.c:{line}", gdb(build("dumped.c"), core, "-ex", "bt"))


@pytest.mark.parametrize("options, calls", [("--allow-attach", 3), ("", 0)])
def test_the_agent_opts_in_to_attaching_at_start_after_fork_and_after_exec(options, calls):
    """Only the request is seen: the kernel need not have Yama."""
    done = execute(["strace", "-fqq", "-e", "trace=prctl", "-E", f"LD_PRELOAD={AGENT}", "-E",
                    f"INQUEST_OPTIONS={options}", build("dumped.c"), "forks_and_execs"])
    assert (done.stdout, done.stderr.count("PR_SET_PTRACER, PR_SET_PTRACER_ANY")) == ("done\n", calls)
