"""`inquest dump`, with gdb as the judge."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import AGENT, INQUEST, SANITIZED, TIMEOUT, build, execute
from waiter import await_rest, command, gdb, places, places_by_gdb, stacks, waiting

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
