"""GuardRails' settings file and track files."""
import re
import shutil
import signal

import pytest

from harness import AGENT, build, execute, functions, run, run_bare
from holder import by_command, holder, leaks, leaks_command

BARE = ["env", f"LD_PRELOAD={AGENT}"]


def bare(folder, letters, commands, options="", program=None):
    (folder / "grargs.txt").write_bytes(letters if isinstance(letters, bytes) else letters.encode() + b"\n")
    return run_bare(program or build("holder.c"), options=options, input=commands, cwd=folder)


@pytest.mark.parametrize("saved", [
    b"-dvt30 -T30 -p 175\n", b"\xef\xbb\xbf# ours\r\n\r\n-dvt30\t-T30\r\n-p 175",
    "-dvt30 -T30 -p 175 # 上\r\n".encode("utf-16"), "-dvt30\xa0-T30 -p\xa0175".encode()])
def test_the_letters_are_echoed_and_apply(saved, tmp_path):
    done = bare(tmp_path, saved, "request 0 8\n")
    assert done.stderr.startswith("inquest: GuardRails arguments: -dvt30 -T30 -p 175\n")
    assert done.stdout.startswith("175 ") and "  paged        3 blocks" in done.stderr and done.returncode == 0


def test_inquest_options_lie_above_them(tmp_path):
    assert bare(tmp_path, "-p 175 -s 8", "request 0 8\n", "--fill=3").stdout.startswith("3 ")
    result = run("sh", "-c", f"cd /; {build('holder.c')}", input="request 0 8\nhoard 5000 16\n", cwd=tmp_path)
    assert result.stdout.startswith("175 ") and result.stderr.count("GuardRails arguments: -p 175 -s 8\n") == 1
    assert result.json["summary"]["paged_blocks"] == result.json["summary"]["blocks"]
    summary = run(build("holder.c"), options=["--guard=auto"], input="hoard 5000 16\n", cwd=tmp_path).json["summary"]
    assert summary["paged_blocks"] < 3000
    assert "GuardRails" not in run("true", options=["--guardrails=off"], cwd=tmp_path).stderr


@pytest.mark.parametrize("commands, number", [("overrun 32 32\n", signal.SIGSEGV), ("overrun 30 30\n", signal.SIGABRT)])
def test_an_error_ends_in_death_by_signal(commands, number, tmp_path):
    done = bare(tmp_path, "", f"handle {number.value} 0\n{commands}")
    assert done.returncode == -number and "inquest: heap-overflow" in done.stderr
    result = run(build("holder.c"), input=commands, cwd=tmp_path)
    assert (result.status, result.json["summary"]["program_status"]) == (99, 128 + number)
    assert result.finding["kind"] == "heap-overflow"


def test_the_debugger_sees_the_death_at_the_bad_instruction(tmp_path):
    (tmp_path / "grargs.txt").write_text("-d")
    (tmp_path / "input").write_text("overrun 32 32\n")
    shown = execute(["gdb", "-batch", "-ex", f"set exec-wrapper env LD_PRELOAD={AGENT}", "-ex", "run <input", "-ex",
                     "continue", "-ex", "bt 1", "-ex", "continue", build("holder.c")], cwd=tmp_path).stdout
    assert re.search(r"#0 .*\boverrun .*terminated with signal SIGSEGV", shown, re.S)


HUGE = 1 << 45


@pytest.mark.parametrize("letters, size, aborts", [
    ("-m 1", 1 << 40, False), ("-am1", 1 << 40, True), ("-a", HUGE, False), ("-A", HUGE, True),
    ("-M 5000", 5001, True)])
def test_running_out_of_memory(letters, size, aborts, tmp_path):
    done = bare(tmp_path, letters, f"request 0 5000\nrequest 0 {size}\n")
    assert (done.returncode, "out-of-memory" in done.stderr) == (-signal.SIGABRT if aborts else 0, aborts)
    assert [line.split()[0] for line in done.stdout.splitlines()] == (["0"] if aborts else ["0", "-1"])


def test_delay_and_frames_and_growth(tmp_path):
    (tmp_path / "grargs.txt").write_text("-d -t2 -T1")
    finding = run(build("bugs.c"), "freed_read", cwd=tmp_path).finding
    assert [len(finding["stacks"][role]) for role in ("allocated", "freed")] == [3, 2]
    bare(tmp_path, "-D 1000000", "hoard 35 100000\n")
    assert len(list(tmp_path.glob("*.snapshot"))) == 3


@pytest.mark.parametrize("letters, message", [
    ("-dz", "unknown option '-dz'"), ("-t", "-t needs a value"), ("-p 300", "-p takes a number from 0 to 255"),
    ("x" * 5000, "it is longer than 4K")], ids=range(4))
def test_bad_letters_are_named(letters, message, tmp_path):
    for done in bare(tmp_path, letters, ""), run("true", cwd=tmp_path):
        assert f"inquest: grargs.txt: {message}" in done.stderr


def test_sigusr2_and_exit_write_a_track(tmp_path):
    (tmp_path / "grargs.txt").write_text("-t8")
    with holder(prefix=BARE, cwd=tmp_path) as server:
        server.tell("hoard", 40, 77)
        server.tell("cache", 2, 5000)
        server.tell("send_signal", signal.SIGUSR2.value)
        track = tmp_path / f"grtrack-{server.pid}.txt"
        lines = track.read_text().splitlines()
        assert all(re.fullmatch(r"\d+,(0x[0-9a-f]+,)+,*", line) and line.count(",") == 9 for line in lines)
        assert sum(line.startswith("77,") for line in lines) == 40
        assert list(by_command(leaks(track)).items()) == [("cache", (10000, 2)), ("hoard", (3080, 40))]
        assert list(by_command(leaks("-f", track, "-b", build("holder.c"), "-c", "-t", "1"))) == ["hoard"]
        server.tell("hoard", 1, 77)
        assert re.search(rf"pid {server.pid} holds [\d,]+ bytes in 44 blocks", server.finish())
    assert by_command(leaks(track))["hoard"] == (3157, 41)

    partial = tmp_path / "partial"
    partial.write_text(f"{lines[-1]}\n" * 3 + lines[-1][:20])
    result = leaks(partial)
    assert result["summary"]["cut_short"] and [finding["blocks"] for finding in result["findings"]] == [3]


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]])
def test_a_track_without_modules_is_named_only_by_the_right_binary(flags, tmp_path):
    program = build("holder.c", *flags)
    bare(tmp_path, "-t8", "hoard 40 77\ncache 2 5000\n", program=program)
    track = shutil.move(*tmp_path.glob("grtrack-*.txt"), tmp_path / "alone.txt")
    assert "name its program with -b BINARY" in leaks_command(track).stdout
    assert by_command(leaks(track, "-b", program)) == {"cache": (10000, 2), "hoard": (3080, 40)}
    wrong = leaks(track, "-b", build("bugs.c", *flags))
    assert not any(name for finding in wrong["findings"] for name in functions(finding["stacks"]["allocated"]))


def test_a_track_is_compared_only_with_tracks(tmp_path):
    bare(tmp_path, "-t8", "hoard 40 77\n", "--snapshot-exit")
    [track], [modules], [snapshot] = (list(tmp_path.glob(name)) for name in ("grtrack*.txt", "*.modules", "*.snapshot"))
    assert "cannot be compared" in leaks_command(track, "--since", snapshot).stderr
    assert "is only the module list of a track" in leaks_command(modules, track).stderr
    assert leaks(track, track)["findings"] == []
