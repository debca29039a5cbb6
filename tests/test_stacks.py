"""`inquest stacks` and `inquest ps`."""
import json
import os
import random
import re
import shutil
import signal
import subprocess

import pytest

from commands import command, stacks
from harness import AGENT, INQUEST, NAMESPACE, SANITIZED, TIMEOUT, build, execute, functions, fuzz, kernel_core
from waiter import await_rest, gdb, named, places, places_by_gdb, tasks, waiting

FRAME_POINTERS = ["-O0", "-fno-omit-frame-pointer"]


@pytest.mark.parametrize("flags", [[], FRAME_POINTERS, ["-no-pie"]], ids=["optimized", "frame-pointers", "no-pie"])
def test_stacks_equal_gdbs(flags):
    with waiting("at_rest", flags=flags) as process:
        result = stacks(process.pid)
        await_rest(process.pid)
        assert places(result) == places_by_gdb("-p", process.pid) and len(result["threads"]) == 7
    assert {thread["end"] for thread in result["threads"]} == {"whole"}
    threads = named(result)
    assert (threads["locker"]["state"], threads["locker"]["call"]) == ("sleeping", "futex")
    assert threads["listener"]["call"] == "accept" and threads["listener"]["waits_on"].startswith("tcp 127.0.0.1:")
    assert (threads["waiting"]["descriptor"], threads["waiting"]["waits_on"][:5]) == (0, "pipe:")


def test_text_groups_equal_stacks_and_stays_text():
    with waiting("crowd", 300) as process:
        text = command("stacks", process.pid).stdout
    assert text.startswith("inquest: 301 threads, in 2 groups") and "\nand 292 more threads\n" in text
    assert text.index("on pipe:") < text.index('"locker", sleeping in futex') and text.count(" locks ") == 1
    with waiting("at_rest") as process:
        assert '"\\x1b[2Jhandler"' in command("stacks", process.pid).stdout


def test_blocked_threads_are_not_woken():
    def switches():
        return [re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text()) for task in tasks(process.pid)]

    with waiting("crowd", 20) as process:
        before = switches()
        assert stacks(process.pid)["stopped_threads"] == 0 and switches() == before


def test_a_thread_that_would_notice_a_stop_is_cut_unless_forced():
    with waiting("sensitive") as process:
        result = stacks(process.pid)
        assert {name: thread["end"] for name, thread in named(result).items()} == {
            "waiting": "whole", "poller": "whole", "timed": "cut", "writer": "cut"}
        assert functions(named(result)["timed"]["frames"])[-1] == "poll_for" and "--force" in result["notes"][0]
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"
    with waiting("sensitive") as process:
        assert {thread["end"] for thread in stacks(process.pid, "--force")["threads"]} == {"whole"}


def test_a_running_thread_is_followed_through_the_vdso():
    with waiting("busy", rests=False) as process:
        modules = set()
        while "linux-vdso.so.1" not in modules:
            thread = named(stacks(process.pid))["clock"]
            assert thread["end"] == "whole" and "reads_the_clock" in functions(thread["frames"])
            modules.add(thread["frames"][0]["module"])


def test_threads_that_come_and_go_and_a_dead_main_thread():
    with waiting("without_a_main_thread", rests=False) as process:
        for _ in range(20):
            threads = named(stacks(process.pid))
            assert "serves" in functions(threads["server"]["frames"]) and "spawner" in threads


def test_an_uninterruptible_thread_is_not_waited_for():
    with waiting("uninterruptible") as process:
        thread = named(stacks(process.pid))["parent"]
        assert (thread["state"], thread["call"]) == ("uninterruptible", "vfork") and thread["frames"]


def test_a_stopped_process_stays_so_and_a_traced_one_gives_what_it_can():
    with waiting("at_rest") as process:
        whole = places(stacks(process.pid))
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        result = stacks(process.pid)
        assert places(result) == whole and {thread["state"] for thread in result["threads"]} == {"stopped"}
        await_rest(process.pid)
        assert all("\nState:\tT" in (task / "status").read_text() for task in tasks(process.pid))
        process.send_signal(signal.SIGCONT)
        traced = gdb("-p", process.pid, "-ex", f"shell {INQUEST} stacks {process.pid}")
        assert '"locker", traced' in traced and re.search(r"gdb \(pid \d+\) is already tracing it", traced)


def test_a_program_that_has_been_replaced_on_disk(tmp_path):
    program = shutil.copy(build("waiting.c"), tmp_path / "replaceable")
    with waiting("at_rest", program=program) as process:
        before = places(stacks(process.pid))
        os.replace(shutil.copy(build("bugs.c"), tmp_path / "new"), program)
        assert places(stacks("--name", "replaceable", "--force")) == before


def test_a_program_in_dev_shm_is_not_taken_for_a_device():
    script = f"mount -t tmpfs none /dev/shm && cp {build('waiting.c')} /dev/shm && exec /dev/shm/waiting crowd 1"
    prefix = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--mount", "sh", "-c"]
    with waiting(program=script, prefix=prefix) as process:
        assert "locks" in functions(named(stacks(process.pid))["locker"]["frames"])


def test_other_namespaces(tmp_path):
    inside = tmp_path / "inside"
    script = f"mount -t tmpfs none {tmp_path} && cp {build('waiting.c')} {inside} && exec {inside} crowd 2"
    prefix = [*NAMESPACE, "--kill-child", "sh", "-c"]
    with waiting(program=script, prefix=prefix, rests=False) as process:
        assert process.inner_pid == 1
        assert "locks" in functions(stacks("--name", "inside")["threads"][1]["frames"])


def test_the_agents_frames_do_not_show():
    with waiting("at_rest") as process:
        native = sorted(places(stacks(process.pid)).values())
    with waiting("at_rest", prefix=["env", f"LD_PRELOAD={AGENT}"]) as process:
        result = stacks(process.pid)
        listed = {entry["pid"]: entry
                  for entry in json.loads(execute([SANITIZED, "ps", "--json", "-"]).stdout)["processes"]}
        assert re.search(rf"^ *{process.pid} \S+ +7 native heap +\S+waiting at_rest$",
                         execute([SANITIZED, "ps"]).stdout, re.M)
    assert sorted(places(result).values()) == native and "libinquest" not in json.dumps(result["threads"])
    assert (listed[process.pid]["agent"], "agent" in listed[os.getpid()]) == ("heap", False)


def test_cores(tmp_path):
    core, program = tmp_path / "core", shutil.copy(build("waiting.c"), tmp_path / "program")
    with waiting("at_rest", program=program, prefix=["prlimit", "--stack=262144"]) as process:
        live = stacks(process.pid)
        await_rest(process.pid)
        gdb("-p", process.pid, "-ex", f"gcore {core}")
    result = stacks(core)
    assert places(result) == places(live) and (result["pid"], result["program"]) == (process.pid, str(program))
    assert sorted(thread["call"] for thread in result["threads"]) == sorted(
        thread["call"] for thread in live["threads"])

    subprocess.run(["zstd", "-q", core], check=True)
    assert stacks(f"{core}.zst") == result
    (tmp_path / "moved").mkdir()
    os.rename(program, tmp_path / "moved" / "other-name")
    assert places(stacks(core, "--symbols", tmp_path / "moved")) == places(live)
    assert any("build ID" in note for note in stacks(core)["notes"])
    os.truncate(core, core.stat().st_size // 2)
    assert "truncated" in command("stacks", core).stderr


def test_a_core_of_the_kernels_whole_truncated_and_damaged(tmp_path):
    core = kernel_core(tmp_path, "prlimit", "--stack=65536", build("crashes.c"), "among_threads", 2)
    crashed, *others = stacks(core)["threads"]
    assert functions(crashed["frames"])[:3] == ["fault", "among_threads", "main"] and "call" not in crashed
    assert len(others) == 2 and all("pause_for_ever" in functions(thread["frames"]) for thread in others)
    os.truncate(core, 100000)
    result = stacks(core)
    assert result["truncated"] and functions(result["threads"][0]["frames"]) == ["fault"]
    os.truncate(core, 30000)
    fuzz("core", 500, core)


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "give one target"), (["4194305"], 1, "there is no such process"), ([INQUEST], 1, "is a program or library"),
    (["/dev/zero"], 1, "not a regular file"), ([__file__], 1, "is no core file"),
    (["--name", "no such name"], 1, "no process is called"),
], ids=range(6))
def test_refusals_name_their_cause(words, status, message):
    done = command("stacks", *words)
    assert done.returncode == status and message in done.stderr


def test_an_ambiguous_name_lists_the_candidates(tmp_path):
    program = shutil.copy(build("waiting.c"), tmp_path / "twin")
    with waiting("crowd", 0, program=program) as one, waiting("crowd", 0, program=program) as other:
        errors = command("stacks", "--name", "twin").stderr
        assert "2 processes are called 'twin'" in errors and str(one.pid) in errors and str(other.pid) in errors


def test_killing_inquest_at_random_moments_loses_no_signal_and_leaves_nothing_stopped():
    """The moments are counted in turns of the scheduler, and aimed at the time when it is the tracer."""
    chance, caught = random.Random(5), 0
    with waiting("signalled", rests=False) as process:
        status = max(tasks(process.pid), key=lambda task: "signalled" in (task / "comm").read_text()) / "status"
        for turn in range(1000):
            words = ["dump", "--mini", "-o", "/dev/null"] if turn % 2 else ["stacks"]
            with subprocess.Popen([INQUEST, *words, str(process.pid)], stdout=subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL) as looker:
                while "TracerPid:\t0" in status.read_text() and looker.poll() is None:
                    pass
                for _ in range(chance.randrange(20)):
                    os.sched_yield()
                looker.kill()
            caught += looker.returncode == -signal.SIGKILL
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n" and caught > 0


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_frame_pointers_come_from_the_code_unless_it_cannot_prove_them(compiler, level):
    """Only the function with alloca needs a stop."""
    with waiting("at_rest", program=build("waiting.c", level, "-fno-omit-frame-pointer", compiler=compiler)) as process:
        result = stacks(process.pid)
        assert places(result) == places_by_gdb("-p", process.pid)
    assert result["stopped_threads"] == 1
