"""Breakpoints, and the commands of the shell that let a process run."""
import contextlib
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from commands import command, command_in_background, stacks
from harness import INQUEST, SANITIZED, TIMEOUT, build, functions, line_in, marked_line
from managed import MAJORS, program, running
from waiter import await_status, status_of, waiting

ONLY_PROGRAM = {"DOTNET_EnableDiagnostics": "0"}


def launch(tmp_path, line, *commands, status=0, **options):
    """The answers to those commands that let it run, and to `print`; or the errors."""
    done = command("inspect", "--json", tmp_path / "json", "--", *line, input="\n".join(commands), **options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads((tmp_path / "json").read_text())["commands"]


def stops(answers):
    return [answer for answer in answers if "stop" in answer]


def values(answers):
    return [answer["value"] for answer in answers if "value" in answer]


def own_function(stop):
    return stop["frames"][-1]["function"]


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O0 -fno-omit-frame-pointer"), ("gcc", "-O2 -static"),
                                             ("clang", "-O2 -no-pie")])
def test_a_launched_program_stops_with_its_arguments_in_place(tmp_path, compiler, flags):
    answers = launch(tmp_path, [build("steered.c", *flags.split(), compiler=compiler), "plain"], "break add", "g",
                     "print left", "finish", "continue", "print right", "bl", "delete 1", "g")
    first, back, second, end = stops(answers)
    assert (first["breakpoint"], own_function(first), own_function(second), values(answers)) == (
        1, "add", "add", ["2", "30"])
    assert (back["stop"], back["result"]) == ("return", "0x5")
    assert (answers[6]["breakpoints"][0]["hits"], end["stop"], end["status"]) == (2, "end", 7)


def test_lines_inlined_calls_and_signals(tmp_path):
    line = marked_line("steered.c", None, "summed")
    answers = launch(tmp_path, [build("steered.c"), "plain"], f"bp steered.c:{line}", "b tally", "sxe SIGUSR1",
                     *["g"] * 6)
    assert [stop.get("breakpoint") for stop in stops(answers)] == [1, 2, 1, 2, 3, None]
    assert line_in(stops(answers)[0]["frames"], "steered.c") == line and stops(answers)[4]["signal"] == "SIGUSR1"
    assert [place.get("inlined") for place in answers[1]["places"]] == [True, True]


def test_a_breakpoint_does_not_change_what_a_patch_returns(tmp_path):
    """The second instruction ends after four bytes, where the patch has the top of its number."""
    answers = launch(tmp_path, [build("steered.c", "-O0", "-fno-omit-frame-pointer"), "plain"], "break (long)add+4",
                     "patch return add 9 -force", "break add", "g", "finish")
    assert stops(answers)[1]["result"] == "0x9" and "a patch has replaced" in answers[3]["notes"][0]["text"]


def test_finish_passes_over_deeper_returns(tmp_path):
    answers = launch(tmp_path, [build("steered.c", "-O0"), "plain"], "break descend", "g", "g", "delete", "finish",
                     "up", "bt")
    assert stops(answers)[-1]["result"] == hex(102) and functions(answers[-1]["frames"]).count("descend") == 1


def test_a_library_that_is_loaded_later_and_a_restart(tmp_path):
    line = [build("steered.c"), "plain", build("plugin.c", "-shared", "-fPIC")]
    answers = launch(tmp_path, line, "break plugin_copy", "break -pending plugin_copy", "g", "restart", "g",
                     "g", "g", "restart", "g", status=1)
    assert "add -pending" in answers[0]["error"] and "'restart'" in answers[6]["error"]
    assert [stop["stop"] for stop in stops(answers)] == ["breakpoint", "breakpoint", "end", "breakpoint"]
    assert len({stop.get("tid") for stop in stops(answers)}) == 4


def test_a_script_that_starts_the_program(tmp_path):
    answers = launch(tmp_path, ["sh", "-c", f"exec {build('steered.c')} plain"], "break -pending add", "g",
                     "print left")
    assert values(answers) == ["2"]


def test_a_crash_stops_it(tmp_path):
    crash, end = stops(launch(tmp_path, ["prlimit", "--core=0", build("steered.c"), "crash"], "g", "why", "g"))
    assert (crash["stop"], crash["signal"], end["signal"]) == ("crash", "SIGSEGV", "SIGSEGV")
    assert line_in(crash["frames"], "steered.c") == marked_line("steered.c", "crash", "crash")


def test_instructions_that_are_hard_to_step_over(tmp_path):
    answers = launch(tmp_path, [build("steered.c"), "instructions"], "break awkward", "g", "break ($pc+1)",
                     "break ($pc+7)", "break ($pc+9)", "g", "g", "g", status=1)
    assert "no instruction of awkward starts" in answers[2]["error"]
    assert [stop.get("breakpoint", stop.get("status")) for stop in stops(answers)] == [1, 2, 3, 0]


def test_children_do_not_meet_the_breakpoints(tmp_path):
    answers = launch(tmp_path, [build("steered.c"), "children"], "break add", "break execve", "g", "print left", "g")
    assert values(answers) == ["4"] and stops(answers)[-1]["status"] == 0


@pytest.mark.parametrize("line, error", [
    ("break mian", "no function 'mian' is known"), ("break steered.c:1", "the next line that has is"),
    ("break other.c:5", "no code from 'other.c:5'"), ("break 10", "no function is known to be at 0x10"),
    ("delete 9", "there is no breakpoint 9"), ("sxe SIGKILL", "no signal that can be stopped at"),
    ("bpmd Ring", "such as Shop.Order.Total")])
def test_what_cannot_be_stopped_at(tmp_path, line, error):
    assert error in launch(tmp_path, [build("steered.c"), "plain"], line, status=1)[0]["error"]


def test_a_program_that_is_not_there_and_a_core(tmp_path):
    done = command("inspect", "-c", "g", "--", tmp_path / "nothing")
    assert done.returncode == 1 and "No such file" in done.stderr
    with waiting("busy", "idle", program=build("steered.c"), rests=False) as process:
        command("dump", process.pid, "-o", tmp_path / "core")
        assert "can be started again" in command("inspect", process.pid, "-c", "restart").stderr
    assert "only a live process" in command("inspect", tmp_path / "core", "-c", "break add").stderr


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]])
def test_exceptions_by_type_or_base(tmp_path, flags):
    answers = launch(tmp_path, [build("thrower.cc", *flags)], "sxe std::runtime_error", "sxe logic_error", "g", "g",
                     "g")
    assert [(stop.get("breakpoint"), stop.get("type")) for stop in stops(answers)] == [
        (2, "std::logic_error"), (1, "shop::SoldOut"), (None, None)]
    assert line_in(stops(answers)[1]["frames"], "thrower.cc") == marked_line("thrower.cc", None, "thrown")


def code_of(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        ranges = [[int(part, 16) for part in line.split()[0].split("-")]
                  for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " r-xp " in line and "/" in line]
        return [os.pread(memory.fileno(), end - start, start) for start, end in ranges]


def test_a_thousand_rounds_never_harm_a_busy_process():
    with waiting("busy", program=build("steered.c"), rests=False) as process:
        code = code_of(process.pid)
        done = subprocess.run([INQUEST, "inspect", str(process.pid), "--json", "-"], capture_output=True, text=True,
                              input="break add\ncontinue\ncontinue\ndetach\n" * 1000, timeout=300)
        assert [own_function(stop) for stop in stops(json.loads(done.stdout)["commands"])] == ["add"] * 2000
        assert code_of(process.pid) == code and process.communicate("x")[0] == "42\ndone\n" and process.returncode == 0


@contextlib.contextmanager
def steering(pid, *commands):
    """From when the breakpoints are in its code."""
    code = code_of(pid)
    with subprocess.Popen([SANITIZED, "inspect", str(pid), "--json", "-", *(f"--command={line}" for line in commands)],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as shell:
        try:
            while code_of(pid) == code:
                assert shell.poll() is None
            yield shell
        finally:
            shell.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2, signal.SIGRTMIN + 3])
def test_a_signal_ends_the_shell_and_not_the_process(number):
    with waiting("busy", "idle", program=build("steered.c"), rests=False) as process:
        code = code_of(process.pid)
        with steering(process.pid, "break add", "g") as shell:
            shell.send_signal(number)
            assert shell.wait() == (1 if number == signal.SIGINT else -number)
        assert code_of(process.pid) == code and process.communicate("x")[0] == "42\ndone\n"


def test_ctrl_c_at_a_terminal_stops_the_program_and_does_not_end_it():
    shell, terminal = pty.fork()
    if shell == 0:
        os.execv(SANITIZED, [SANITIZED, "inspect", "--", "sh", "-c", "echo up$?; while :; do :; done"])

    def expect(text):
        seen = b""
        while text not in seen:
            seen += os.read(terminal, 1)

    try:
        for keys, answer in [(b"", b"> "), (b"g\n", b"up0"), (b"\x03", b"was interrupted"), (b"", b"> "),
                             (b"bt\n", b"__libc_start_main")]:
            os.write(terminal, keys)
            expect(answer)
    finally:
        os.killpg(shell, signal.SIGKILL)
        os.waitpid(shell, 0)
        os.close(terminal)


def test_a_process_at_a_breakpoint_survives_the_shells_death():
    with waiting("busy", program=build("steered.c"), rests=False) as process, subprocess.Popen(
            [SANITIZED, "inspect", str(process.pid)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True) as shell:
        print("break add\ng", file=shell.stdin, flush=True)
        while "is at breakpoint 1" not in shell.stdout.readline():
            assert shell.poll() is None
        assert status_of(process.pid, "State") == "t"
        shell.kill()
        await_status(process.pid, "TracerPid", "0")
        assert process.communicate("x")[0] == "42\ndone\n"


def test_a_dump_at_an_exception(tmp_path):
    with waiting("wait", program=build("thrower.cc")) as process:
        code = code_of(process.pid)
        with command_in_background("dump", process.pid, "--on", "exception=SoldOut", "-o", tmp_path / "core") as dumper:
            print(end="x", file=process.stdin, flush=True)
            assert dumper.wait(TIMEOUT) == 0 and "as it throws shop::SoldOut" in dumper.stderr.read()
        assert code_of(process.pid) == code and process.communicate("x")[0] == "alive\nalive\n"
    assert "SoldOut" in str(functions(stacks(tmp_path / "core")["threads"][0]["frames"]))


def test_dumps_at_the_exceptions_of_a_program(tmp_path):
    done = command("dump", "--on", "exception=std::exception", "--count=5", "--cool-down=0", "--mini", "--out",
                   tmp_path, "--json", tmp_path / "json", "--", build("thrower.cc"))
    assert done.returncode == 0
    assert [dump["reason"] for dump in json.loads((tmp_path / "json").read_text())["dumps"]] == [
        "it throws std::logic_error", "it throws shop::SoldOut"]


@pytest.mark.parametrize("major", MAJORS)
def test_managed_methods_and_exceptions_from_the_start(tmp_path, major):
    answers = launch(tmp_path, [*program("Steered.cs", major), "once"], "bpmd Shop.Till.Ring",
                     "bpmd Steered.dll Shop.Till.Echo",
                     "sxe System.InvalidOperationException", "sxe NullReferenceException", "g", "clrstack -p", "finish",
                     *["g"] * (3 + (major > 8)), env=ONLY_PROGRAM)
    ring, back, echo, *thrown, end = stops(answers)
    assert (own_function(ring), back["result"], echo["breakpoint"]) == ("Shop.Till.Ring(int cents)", hex(42), 2)
    assert '"value": "41"' in json.dumps(answers[5]) and end["status"] == 5
    assert [(stop["type"], line_in(stop["frames"], "Steered.cs")) for stop in thrown] == [
        ("Shop.SoldOut", marked_line("Steered.cs", None, "THROW")),
        ("System.NullReferenceException", marked_line("Steered.cs", None, "NULL"))][:1 + (major > 8)]


def test_a_managed_breakpoint_follows_its_method_to_the_next_tier():
    hasty = {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0", "DOTNET_TC_CallCountingDelayMs": "0"}
    with running(program("Steered.cs", MAJORS[-1], "-optimize"), env=hasty) as process:
        print("spin", file=process.stdin, flush=True)
        done = command("inspect", process.pid, "--json", "-", input="bpmd Shop.Till.Ring\n" + "g\n" * 100 + "bl")
        answers = json.loads(done.stdout)["commands"]
        assert [own_function(stop) for stop in stops(answers)] == ["Shop.Till.Ring(int cents)"] * 100
        assert len(answers[-1]["breakpoints"][0]["places"]) > 1 and process.poll() is None


def test_a_dump_at_a_managed_exception(tmp_path):
    with running(program("Steered.cs", MAJORS[-1])) as process:
        with command_in_background("dump", process.pid, "--on", "exception=SoldOut", "-o", tmp_path / "core") as dumper:
            print(file=process.stdin, flush=True)
            assert dumper.wait(TIMEOUT) == 0
        assert process.communicate("\n")[0] == "alive\nalive\n"
    assert "Shop.SoldOut" in command("inspect", tmp_path / "core", "-c", "pe").stdout
