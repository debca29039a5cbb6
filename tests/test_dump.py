"""`inquest dump`, with gdb as the judge."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from commands import command, stacks
from harness import AGENT, INQUEST, SANITIZED, TIMEOUT, build, execute
from waiter import await_rest, gdb, named, places, places_by_gdb, waiting

MB = 1 << 20


def dump(process, core, *options):
    await_rest(process.pid)
    done = command("dump", process.pid, "-o", core, *options)
    assert done.returncode == 0 and "could not be read" not in done.stderr, done.stderr
    return core


def values(core, *expressions):
    printed = gdb(build("waiting.c"), core, *(word for text in expressions for word in ("-ex", f"print {text}")))
    return re.findall(r'^\$\d+ = (?:0x\w+ )?"?(\w*)', printed, re.M)


def footprint(pid):
    return re.findall(r"^(?:RssAnon|RssShmem|VmPTE):.*", Path(f"/proc/{pid}/status").read_text(), re.M)


@pytest.mark.parametrize("options", [[], ["--mini"]], ids=["full", "mini"])
def test_stacks_in_a_dump_equal_the_live_ones(options, tmp_path):
    with waiting("at_rest") as process:
        live = places(stacks(process.pid))
        core = dump(process, tmp_path / "core", *options)
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"
    result = stacks(core)
    assert places(result) == places_by_gdb(build("waiting.c"), core) == live
    assert {thread["end"] for thread in result["threads"]} == {"whole"}
    assert result["threads"][0]["tid"] == result["pid"] == process.pid and core.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("prefix", [[], ["env", f"LD_PRELOAD={AGENT}", "INQUEST_OPTIONS=--guard=all"]],
                         ids=["native", "guarded"])
def test_memory_is_whole_and_what_is_unused_stays_untouched(prefix, tmp_path):
    with waiting("with_memory", prefix=prefix) as process:
        before = footprint(process.pid)
        core = dump(process, tmp_path / "core")
        assert footprint(process.pid) == before
    assert values(core, "sparse", "sparse + (4L << 30) - 100", "sparse[1 << 30] + 0", "shared + (1 << 30) - 100",
                  "hidden", "on_heap", "changed") == ["SPARSE", "SPARSE", "0", "SHARED", "HIDDEN", "heap", "2"]
    assert core.stat().st_size < 40 * MB and b"UNDUMPABLE" not in core.read_bytes()


def test_more_segments_than_the_header_counts(tmp_path):
    with waiting("scattered") as process:
        core = dump(process, tmp_path / "core")
    count = re.search(r"Number of program headers: +65535 \((\d+)\)", execute(["readelf", "-h", core]).stdout)
    assert int(count[1]) > 66000 and stacks(core)["threads"][0]["end"] == "whole"
    core.unlink()


def test_a_mini_dump_of_200_threads_is_small(tmp_path):
    with waiting("crowd", 200) as process:
        core = dump(process, tmp_path / "core", "--mini")
    assert core.stat().st_size < 4 * MB
    assert sum(frames[0][0] == "locks" for frames in places_by_gdb(build("waiting.c"), core).values()) == 200


def test_streamed_compressed_and_under_its_own_name(tmp_path):
    with waiting("crowd", 2) as process:
        live = places(stacks(process.pid))
        (tmp_path / "streamed").write_bytes(subprocess.check_output([SANITIZED, "dump", str(process.pid), "-o", "-"]))
        (tmp_path / "link").symlink_to("linked")
        dump(process, tmp_path / "link")
        for _ in range(2):
            assert command("dump", process.pid, "--compress", cwd=tmp_path).returncode == 0
    packed = sorted(tmp_path.glob(f"inquest-*-{process.pid}-[12].core.zst"))
    subprocess.run(["zstd", "-qd", packed[0], "-o", tmp_path / "unpacked"], check=True)
    assert places_by_gdb(build("waiting.c"), tmp_path / "unpacked") == live
    assert places(stacks(packed[1])) == places(stacks(tmp_path / "streamed")) == live
    assert (tmp_path / "linked").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_keeps_the_old_file_and_the_process(tmp_path):
    core = tmp_path / "core"
    core.write_text("older")
    with waiting("at_rest") as process:
        done = command("dump", process.pid, "-o", core, prefix=["prlimit", "--fsize=100000"])
        assert done.returncode == 1 and "File too large" in done.stderr
        assert "No space left" in command("dump", process.pid, "-o", "/dev/full").stderr
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"
    assert (list(tmp_path.iterdir()), core.read_text()) == ([core], "older")


def test_the_process_goes_on_if_the_dump_is_killed_and_a_killed_process_fails_the_dump():
    def start():
        dumper = subprocess.Popen([INQUEST, "dump", str(process.pid), "-o", "-"], stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE)
        assert dumper.stdout.read(4) == b"\x7fELF"  # the rest does not fit into the pipe
        return dumper

    with waiting("at_rest") as process, start() as dumper:
        assert json.loads(command("stacks", process.pid, "--json", "-").stdout)["threads"][0]["state"] == "traced"
        dumper.kill()
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"
    with waiting("at_rest") as process, start() as dumper:
        process.kill()
        assert b"was killed before its dump was complete" in dumper.communicate(timeout=TIMEOUT)[1]
        assert dumper.returncode == 1


GROWER = """
import os, sys, threading
print(os.getpid(), flush=True)
for line in sys.stdin:
    exec(line)
"""


@pytest.mark.parametrize("trigger, growth, reason", [
    ("rss=50M", "kept = b'x' * (60 << 20)", r"it has [5-7]\d\.\d MB in memory"),
    ("THREADS=4", "for _ in range(3): threading.Thread(target=threading.Event().wait).start()", "it has 4 threads"),
    ("fds=20", "kept = [os.dup(0) for _ in range(17)]", "it has 20 open descriptors"),
    ("cpu=5%", "while True: pass", r"it used \d+% of a processor"),
], ids=["rss", "threads", "fds", "cpu"])
def test_a_trigger_fires_when_its_level_is_reached(trigger, growth, reason, tmp_path):
    with waiting("-c", GROWER, program="/usr/bin/python3") as process:
        with subprocess.Popen([SANITIZED, "dump", str(process.pid), "--mini", "--on", "rss=99%", "--on", trigger, "-o",
                               tmp_path / "core"], stderr=subprocess.PIPE, text=True) as dumper:
            assert "watching process" in dumper.stderr.readline()
            print(growth, file=process.stdin, flush=True)
            assert re.search(reason, dumper.communicate(timeout=TIMEOUT)[1]) and dumper.returncode == 0
    assert stacks(tmp_path / "core")["pid"] == process.pid


def test_several_dumps_each_with_a_command(tmp_path):
    folder = tmp_path / "$(exit 1) dumps"
    with waiting("at_rest") as process:
        done = command("dump", process.pid, "--mini", "--on=every=1.5MS", "--count=3", "--out", folder, "--exec",
                       'ls "$INQUEST_DUMP"')
        assert process.communicate(timeout=TIMEOUT)[0] == "0 surprises\ndone\n"
    assert done.stdout.splitlines() == sorted(map(str, folder.iterdir())) and done.stdout.count(".core\n") == 3


def test_the_end_of_the_process_ends_the_wait_and_the_cool_down(tmp_path):
    with waiting("at_rest") as process:
        done = command("dump", process.pid, "--mini", "--on=threads=2", "--count=5", "--cool-down=1h", "--exec",
                       f"kill {process.pid}", cwd=tmp_path)
    assert done.returncode == 0 and "has ended" in done.stderr and len(list(tmp_path.iterdir())) == 1
    with waiting("at_rest") as process, subprocess.Popen([SANITIZED, "dump", str(process.pid), "--on=threads=8"],
                                                         stderr=subprocess.PIPE, text=True, cwd=tmp_path) as dumper:
        dumper.stderr.readline()
        process.kill()
        assert "there is no dump" in dumper.communicate(timeout=TIMEOUT)[1] and dumper.returncode == 1


@pytest.mark.parametrize("words, status, message", [
    (["--on", "load=3"], 2, "unknown option '--on load=3'"), (["--on", "rss"], 2, "--on rss needs a value"),
    (["--on", "every=0"], 2, "above zero"), (["--cool-down", "3 days"], 2, "takes a duration"),
    (["--count", "2"], 2, "needs a trigger"), (["--on", "every=1", "--count=2", "-o", "x"], 2, "names one file"),
    (["--on", "every=1h", "-o", "/no/such/core"], 1, "cannot write into /no/such"),
], ids=range(7))
def test_mistakes_are_named_before_any_wait(words, status, message):
    with waiting("crowd", 0) as process:
        done = command("dump", process.pid, *words)
    assert done.returncode == status and message in done.stderr


def test_a_process_whose_main_thread_has_ended(tmp_path):
    with waiting("without_a_main_thread", rests=False) as process:
        while "\nState:\tZ" not in Path(f"/proc/{process.pid}/status").read_text():
            os.sched_yield()
        assert command("dump", process.pid, "--on=fds=3", "-o", tmp_path / "core").returncode == 0
        assert named(stacks(process.pid))["server"]["waits_on"].startswith("pipe:")
    assert any("serves" in dict(frames) for frames in places(stacks(tmp_path / "core")).values())


@pytest.mark.parametrize("options", [[], ["--mini"]])
def test_a_program_without_a_build_id_is_unwound_from_the_core(tmp_path, options):
    with waiting("at_rest", flags=["-Wl,--build-id=none"]) as process:
        assert command("dump", process.pid, *options, "-o", tmp_path / "core").returncode == 0
    assert {thread["end"] for thread in stacks(tmp_path / "core")["threads"]} == {"whole"}
