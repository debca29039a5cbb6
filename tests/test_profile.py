"""inquest profile: what it finds, and that the program cannot tell."""
import json
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from commands import as_json, command, dump, stacks
from harness import INQUEST, NAMESPACE, ROOT, build, functions, fuzz
from profiled import await_probes, contended, profiling
from waiter import await_rest, gdb, named, places, places_by_gdb, tasks, waiting

SAMPLES = ROOT / "tests" / "samples"
QUICK = ["--interval", "5ms", "--probes", "60"]


def profile(*words, **options):
    return as_json("profile", *words, **options)


def entries(result, activity):
    return [entry for entry in result["entries"] if entry["activity"] == activity]


# These take root: from a user namespace, a process outside it cannot be read.
OWN_MOUNTS = ["unshare", "--mount", "sh", "-c"]
LIBC_SYMBOLS = [pytest.param([], id="libc-symbols"),
                pytest.param([*OWN_MOUNTS, 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "sh"],
                             id="no-libc-symbols", marks=pytest.mark.needs_root)]


@pytest.mark.parametrize("kind", ["plain", "timed", "robust", "inheriting"])
@pytest.mark.parametrize("prefix", LIBC_SYMBOLS)
def test_a_hot_mutex_comes_first_with_its_name_and_holder(kind, prefix):
    with contended("mutex", kind) as process:
        result = profile(process.pid, *QUICK, prefix=prefix)
    first = result["entries"][0]
    assert (first["activity"], first["kind"], first["name"]) == ("lock", "mutex", "table_lock")
    assert first["share"] > 0.25 and "mutex table_lock" in result["verdict"]
    assert ["compute", "rehash"] in [functions(held["frames"])[:2] for held in first["holders"]]
    assert result["idle_threads"] == 11 and result["probes"] == 60
    assert result["processor_seconds"] > 0 and result["run_queue_seconds"] >= 0


def test_the_text_leads_from_the_verdict_to_the_holder():
    with contended("mutex") as process:
        text = command("profile", process.pid, *QUICK).stdout
        with_idle = command("profile", process.pid, "--probes", "2", "--idle").stdout
    assert re.match(r"inquest: \d+% of the working threads' time was lost waiting for mutex table_lock ", text)
    assert re.search(r"waiting here.*updates .*pthread_mutex_lock\(&table_lock\).*held by a thread here.*rehash", text,
                     re.S)
    assert "set aside: 11 threads" in text and "== waiting for work" not in text
    assert re.search(r"== waiting for work\n\n\d+\. condition variable queue_filled in take_job +\(10 threads",
                     with_idle)


def test_the_holder_is_found_in_another_pid_namespace():
    with contended("mutex", prefix=[*NAMESPACE, "--kill-child"]) as process:
        inner = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        assert "rehash" in functions(profile(inner, *QUICK)["entries"][0]["holders"][0]["frames"])


@pytest.mark.parametrize("prefix", LIBC_SYMBOLS)
def test_an_rwlock_is_one_lock_for_readers_and_writers(prefix):
    with contended("rwlock", rests=True) as process:
        lock, holder = profile(process.pid, "--probes", "3", "--sleep", "0", prefix=prefix)["entries"][:2]
    assert (lock["kind"], lock["name"], lock["threads"], lock["samples"]) == ("rwlock", "settings+0x8", 4, 12)
    assert [held["samples"] for held in lock["holders"]] == [3]
    assert lock["holders"][0]["frames"] == holder["stacks"][0]["frames"] and holder["activity"] == "wait"


@pytest.mark.parametrize("case, kind, why", [
    (["rwlock", "read"], "rwlock", "readers"), (["turns"], "futex", "futex"), (["turns", "c"], "condition", "signal"),
    (["rows"], "condition", "signal"), (["file_lock"], "file-lock", "/proc/locks")])
def test_a_holder_that_cannot_be_known_is_called_unknown(case, kind, why):
    with contended(*case) as process:
        locks = entries(profile(process.pid, *QUICK), "lock")
    assert (locks[0]["kind"], locks[0]["holders"]) == (kind, []) and why in locks[0]["holder_unknown"]
    assert not any("take_job" in lock["title"] for lock in locks)


def test_a_pool_that_gets_jobs_is_no_contention():
    with contended("pool") as process:
        result = profile(process.pid, *QUICK)
    assert not [entry for entry in entries(result, "lock") if entry["kind"] != "mutex"]
    assert entries(result, "idle")[0]["name"] == "queue_filled"


def test_periodic_workers_are_no_contention():
    with contended("periodic") as process:
        assert "condition" not in [entry["kind"] for entry in entries(profile(process.pid, *QUICK), "lock")]


def test_a_stall_is_reported_with_the_time_around_it():
    with contended("stall") as process, profiling(process.pid, "--on", "STALL=300ms", "--interval", "10ms", "--json",
                                                  "-") as inquest:
        await_probes(inquest, 30)
        print(file=process.stdin, flush=True)
        result = json.loads(inquest.communicate()[0])
    stall = result["stall"]
    lock = result["entries"][stall["entry"]]
    assert (stall["threads"], stall["ended"], lock["name"]) == (2, True, "table_lock")
    assert stall["seconds"] >= 0.3 and result["seconds"] >= stall["after_seconds"] + stall["seconds"] + 1
    assert "flush_log" in functions(lock["holders"][0]["frames"]) and result["verdict"].startswith("stall at ")


def test_only_the_chosen_threads_make_a_stall():
    watch = ["--on", "stall=20ms", *QUICK]
    with contended("file_lock") as process:
        assert profile(process.pid, *watch, "--thread", "lock*")["stall"]["threads"] == 2
        assert "stall" not in profile(process.pid, *watch, "--thread", process.pid)


def test_the_window_is_bounded_and_waiting_for_work_is_no_stall():
    with contended("pool") as process:
        result = profile(process.pid, "--on", "stall=200ms", "--duration", "7s")
    assert "stall" not in result and "no stall" in result["notes"][0] and result["seconds"] < 5
    assert entries(result, "idle")[0]["name"] == "queue_filled"


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer"]])
def test_timed_waits_and_large_transfers_do_not_notice(flags):
    with contended("sensitive", flags=flags) as process:
        result = profile(process.pid, "--interval", "2ms", "--probes", "300")
        assert process.communicate("")[0] == "0 surprises\ndone\n" and process.returncode == 0
    poller = next(entry for entry in result["entries"] if entry["title"].startswith("epoll_wait"))
    assert poller["stacks"][0]["end"] == "whole"
    assert functions(poller["stacks"][0]["frames"])[1:3] == ["polls", "repeat"]


def test_a_large_transfer_that_waits_for_a_processor_is_not_cut_short():
    with contended("starved") as process:
        result = stacks(process.pid)
        assert "may have made" not in " ".join(result["notes"])
        assert any("hogs" in functions(thread["frames"]) for thread in result["threads"])
        assert process.communicate("")[0] == "0 surprises\ndone\n"


def test_a_killed_profiler_leaves_nothing_stopped_and_loses_no_signal():
    chance = random.Random(1)
    with waiting("signalled", rests=False) as process:
        for _ in range(200):
            with profiling(process.pid, "--interval", "0", inquest=INQUEST) as inquest:
                await_probes(inquest, chance.randrange(1, 8))
        assert process.communicate("")[0] == "0 surprises\ndone\n"


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_ctrl_c_or_the_targets_exit_ends_it_with_a_report(ending):
    with contended("mutex") as process, profiling(process.pid, "--duration", "100", "--sleep", "5ms") as inquest:
        await_probes(inquest, 100)
        inquest.send_signal(signal.SIGINT) if ending == "interrupt" else process.kill()
        assert "mutex table_lock" in inquest.communicate()[0] and inquest.returncode == 0


def test_a_terminal_shows_progress():
    terminal, other_end = os.openpty()
    with contended("rows") as process:
        subprocess.run([INQUEST, "profile", "--probes", "3", str(process.pid)], stdout=subprocess.DEVNULL,
                       stderr=other_end, check=True)
    assert re.fullmatch(rb"(\rinquest: profiling: \d probes .*)+\r\x1b\[K", os.read(terminal, 1000))


def test_a_program_is_followed_through_exec_to_its_end():
    done = command("profile", "--compact", "--interval", "5ms", "--", "sh", "-c", 'exec "$0" brief',
                   build("contended.c"))
    lines = done.stdout.splitlines()
    assert done.returncode == 0 and lines[0] == "done" and ",brief,main," in lines[1].replace(" ", ",")
    assert "exit status was 3" in done.stderr


def test_a_program_does_not_outlive_a_limit():
    done = command("profile", "--probes", "2", "--", "sleep", "1000")
    assert done.returncode == 0 and "2 probes" in done.stdout and "SIGTERM" in done.stderr


def test_a_library_that_is_loaded_meanwhile_gets_its_names():
    with contended("plugin") as process, profiling(process.pid, "--duration", "100", "--sleep", "2ms",
                                                   "--compact") as inquest:
        await_probes(inquest, 3)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "loaded\n"
        await_probes(inquest, 500)
        inquest.terminate()
        assert re.search(r"^\d+ .*pow.*,runs_plugin,repeat,", inquest.communicate()[0], re.M)


def test_threads_may_come_and_go_without_a_main_thread():
    with waiting("without_a_main_thread", rests=False) as process:
        text = command("profile", process.pid, "--probes", "200", "--sleep", "0", "--compact").stdout
        assert process.communicate("")[0] == "0 surprises\n"
    assert re.search(r"^200 .*serve,serves,begin", text, re.M) and "spawns" in text


def test_compact_lines_and_their_filters():
    def lines(*options):
        return command("profile", process.pid, "--probes", "2", "--sleep", "0", "--compact",
                       *options).stdout.splitlines()

    with contended("rows", rests=True) as process:
        assert re.fullmatch(r"10 \w*futex.*,take_job,works,repeat,start_thread,\w*clone3?", lines()[0])
        own = ["10 take_job,works,repeat", "6 acquire_row_lock,repeat"]
        assert lines("--only-my-code")[:2] == lines("--only-my-code", "--min-threshold", "3") == own
        assert lines("--only-my-code", "--thread", "cl*") == lines("--only-my-code", "--no-idle") == own[1:]
        assert len(lines("--thread", process.pid)) == 1 and lines("--thread", "nobody") == []
        folded = command("profile", process.pid, "--probes", "2", "--format", "folded", "--only-my-code").stdout
        assert folded.startswith("repeat;works;take_job 10\n")


@pytest.mark.parametrize("name, clean", [
    ("std::map<int, std::pair<a, b> >::at(int const&) const", "std::map::at"),
    ("void pool::run<job<1> >(job<1>&)", "pool::run"), ("a<b>::operator<<(int)", "a::operator<<"),
    ("(anonymous namespace)::step(long)", "(anonymous namespace)::step"), ("f::operator()(int)", "f::operator()"),
    ("ns::(anonymous namespace)::f", "ns::(anonymous namespace)::f"), ("__GI___poll", "__poll"),
    ("std::function<void (int)>::swap", "std::function::swap"),
    ("main(int)::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()")])
def test_clean_stack(name, clean):
    text = f"Thread 1 (LWP 5):\n#0  0x0000000000401000 in {name} () from /opt/a.so\n"
    assert re.match(rf"1 {re.escape(clean)}[,\n]", command("profile", "-", "--compact", "--clean-stack",
                                                           input=text).stdout)


def test_kept_probes_give_the_same_report_elsewhere(tmp_path):
    copy = Path(shutil.copy(build("contended.c"), tmp_path))
    with waiting("mutex", program=copy, rests=False) as process:
        live = profile(process.pid, "--probes", "12", "--sleep", "5ms", "--keep", tmp_path / "kept")
        assert "holds the probes of another run" in command("profile", process.pid, "--keep", tmp_path / "kept").stderr
    moved = (tmp_path / "kept").rename(tmp_path / "moved")
    assert {path.name for path in moved.iterdir()} == {"stacks.log", *(f"{n}.dmp" for n in range(1, 13))}
    assert {path.stat().st_mode & 0o777 for path in moved.iterdir()} == {0o600}
    assert profile(moved)["entries"] == live["entries"]
    assert places(stacks(moved / "12.dmp")) == places_by_gdb(copy, moved / "12.dmp")
    (moved / "stacks.log").unlink()
    copy.unlink()
    from_dumps = profile(moved, "--symbols", build("contended.c").parent)
    assert (from_dumps["probes"], from_dumps["entries"][0]["name"]) == (12, "table_lock")
    assert from_dumps["samples"]["idle"] == live["samples"]["idle"]


def test_a_kept_dump_has_the_frame_pointer_for_gdb(tmp_path):
    with contended("rows", flags=["-O0", "-fno-omit-frame-pointer"], rests=True) as process:
        profile(process.pid, "--probes", "2", "--keep", tmp_path)
        expected = stacks(process.pid)
    assert expected["stopped_threads"] == 0
    assert places_by_gdb(process.args[0], tmp_path / "2.dmp") == places(expected)
    assert "client" in named(stacks(tmp_path / "2.dmp"))


def test_a_full_disk_ends_keeping_but_not_the_report(tmp_path):
    with contended("rows") as process:
        done = command("profile", process.pid, "--keep", tmp_path, prefix=["prlimit", "--fsize=20000"])
    assert done.returncode == 1 and "1.dmp: File too large" in done.stderr and "1 probe" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["stacks.log"]


def test_cores_and_gdb_text_tell_the_lock_too(tmp_path):
    with contended("rwlock", rests=True) as process:
        dump(process.pid, tmp_path / "core")
        await_rest(process.pid)
        (tmp_path / "text").write_text(gdb("-p", process.pid, "-ex", "thread apply all bt") * 2)
        count = len(tasks(process.pid))
    lock = profile(tmp_path / "core")["entries"][0]
    assert lock["name"] == "settings+0x8" and "writes_settings" in functions(lock["holders"][0]["frames"])
    result = profile(tmp_path / "text")
    assert (result["entries"][0]["kind"], result["entries"][0]["samples"]) == ("rwlock", 8)
    assert sum(result["samples"].values()) == 2 * count and "seconds" not in result


@pytest.mark.needs_root
def test_throttling_is_reported(tmp_path):
    """The group's file is stood in for, by one that grows."""
    script = '''mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/cpu
        tell() { for f in cpu.stat cpu/cpu.stat; do printf 'nr_periods 1\nthrottled_usec %s\n' $1 >/sys/fs/cgroup/new
            mv /sys/fs/cgroup/new /sys/fs/cgroup/$f; done; }
        tell 1000000; kept=$1; shift
        "$@" & until [ -e "$kept/2.dmp" ]; do :; done
        tell 1250000; count=$(ls "$kept" | wc -l)
        until [ -e "$kept/$((count + 2)).dmp" ]; do :; done; kill $!; wait $!'''
    with contended("rows") as process:
        result = profile(process.pid, "--keep", tmp_path, prefix=[*OWN_MOUNTS, script, "sh", tmp_path])
    assert result["throttled_seconds"] == 0.25 == profile(tmp_path)["throttled_seconds"]


def test_the_first_format_of_the_log_still_opens(tmp_path):
    sample = (SAMPLES / "stack-log-1.log").read_text()
    expected = profile(SAMPLES / "stack-log-1.log")
    first = expected["entries"][0]
    assert (expected["probes"], first["name"], first["samples"], first["holders"][0]["samples"]) == (
        2, "settings+0x8", 8, 2)
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / "log").write_bytes(sample.replace("\n", "\r\n\r\n").encode(encoding))
        assert profile(tmp_path / "log") == expected
    (tmp_path / "log").write_text(sample[:-20])
    assert any("is cut off" in note for note in profile(tmp_path / "log")["notes"])
    fuzz("stack_log", 100, SAMPLES / "stack-log-1.log")


@pytest.mark.parametrize("old, new, complaint", [
    ('"wait":"rwlock"', '"wait":"x"', 'its "wait" is missing or wrong'),
    ('{"probe":2', '{probe":2', "no JSON object"), ('"stack":1,"wait"', '"stack":99,"wait"', 'its "stack"')])
def test_a_bad_log_is_refused_with_its_line(tmp_path, old, new, complaint):
    (tmp_path / "log").write_text((SAMPLES / "stack-log-1.log").read_text().replace(old, new))
    done = command("profile", tmp_path / "log")
    assert done.returncode == 1 and complaint in done.stderr and done.stdout == ""


@pytest.mark.parametrize("words, status, complaint", [
    ([], 2, "give one process"), (["1", "2"], 2, "give one process"), (["--"], 2, "give one process"),
    (["1", "--on", "cpu=5"], 2, "stall=DURATION"), (["1", "--on", "stall=soon"], 2, "soon"),
    (["1", "--on", "stall=1", "--keep", "x"], 2, "--keep"), (["--probes", "3", "./server"], 2, "put -- before it"),
    (["1", "--compact", "--format", "html"], 2, "not both"), (["/nowhere"], 1, "/nowhere"),
    (["/bin/true"], 1, "is a program"), (["--", "/nowhere"], 1, "cannot run"), (["4194305"], 1, "4194305")])
def test_bad_usage(words, status, complaint):
    done = command("profile", *words)
    assert done.returncode == status and complaint in done.stderr
