"""`why`, the commands for gdb, and --gdb."""
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess

import pytest

from commands import answers, command
from harness import AGENT, INQUEST, ROOT, SANITIZED, TIMEOUT, build, execute, functions, kernel_core, marked_line, run
from holder import leaks
from waiter import waiting

SCRIPT = SANITIZED.parent / "inquest.py"


def why(target, *words):
    return answers(target, " ".join(["why", *words]))[0].get("finding")


def essence(finding):
    """All that does not depend on addresses."""
    own = {role: [(frame["function"], frame["line"]) for frame in stack if "/programs/" in frame.get("file", "")][:3]
           for role, stack in finding["stacks"].items()}
    words = [re.sub(r"0x\w+|\(/.*\)|thread \d+", "", finding.get(key, "")) for key in ("verdict", "cause")]
    return finding["kind"], finding.get("block", {}).get("site"), words, own


def gdb(*words, commands):
    done = execute(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", SCRIPT,
                    *(word for text in commands for word in ("-ex", text)), *words], env={"NO_COLOR": "1"})
    assert "Python Exception" not in done.stderr, done.stderr
    return done


def under_agent(source, case, *commands, options=""):
    """gdb sees a fault before the agent does."""
    setup = ["set startup-with-shell off", f"set environment LD_PRELOAD={AGENT}",
             f"set environment INQUEST_OPTIONS={options}", "run"]
    return gdb("--args", build(source), case, commands=[*setup, *commands])


@pytest.mark.parametrize("case", ["null_write", "read_only", "unmapped", "no_address", "beyond_the_file", "divide",
                                  "trap", "breakpoint", "forbidden_call", "assertion", "null_call", "smashed_stack",
                                  "overflow", "overflow_in_thread", "inside_malloc"])
def test_a_core_without_the_agent_gets_the_words_of_the_crash_reporter(case, tmp_path):
    expected = run(build("crashes.c"), case, verb="catch").finding
    assert essence(why(kernel_core(tmp_path, build("crashes.c"), case)))[:3] == essence(expected)[:3]


def test_a_signal_from_another_process_names_it(tmp_path):
    with waiting("at_rest", prefix=["sh", "-c", 'cd "$0" && ulimit -c 1000000 && exec "$@"', tmp_path]) as process:
        assert why(process.pid) is None
        process.send_signal(signal.SIGABRT)
        process.wait()
    assert why(next(tmp_path.glob("core*")))["cause"] == f"process {os.getpid()} sent the signal"


@pytest.mark.parametrize("source, case", [("bugs.c", "freed_read"), ("bugs.c", "double_free"),
                                          ("bugs.c", "freed_in_libc"), ("crashes.c", "among_threads")])
def test_a_dump_of_an_error_has_its_finding(source, case, tmp_path):
    expected = run(build(source), case, "3", options=["--dump", "--out", tmp_path]).finding
    found = why(next(tmp_path.glob("*.core")))
    for key in "kind", "verdict", "block", "stacks", "threads", "cause":
        assert found.get(key) == expected.get(key), key
    assert len(found.get("all_threads", [])) == len(expected.get("all_threads", []))


def test_the_kernels_core_of_a_heap_error_is_explained_here_and_in_gdb(tmp_path):
    folder = tmp_path / "a 'quoted' folder"
    folder.mkdir()
    core = kernel_core(folder, build("bugs.c"), "freed_read",
                       env={"LD_PRELOAD": str(AGENT), "INQUEST_OPTIONS": "--die-by-signal"})
    found = why(core)
    assert essence(found) == essence(run(build("bugs.c"), "freed_read").finding)
    supposed = why(core, hex(int(found["block"]["address"], 16) + 3))
    assert "3 bytes into a freed 64-byte block" in supposed["verdict"] and "access" not in supposed["stacks"]
    assert "null pointer" in why(core, "0x10")["cause"] and why(core, "$rsp") is None
    text = gdb(build("bugs.c"), core, commands=["gr-print-segv", "inquest-block $_siginfo._sifields._sigfault.si_addr",
                                                "inquest-leaks"]).stdout
    assert found["verdict"] in text and "24 bytes into the free 64-byte block" in text and "lost" in text


@pytest.mark.parametrize("case, options", [("overflow_write", ""), ("freed_read", ""), ("underflow_read", "--underrun"),
                                           ("pointer_from_freed", "--guard=off"), ("call_from_freed", "--guard=off")])
def test_a_fault_that_gdb_has_caught_gets_the_words_of_run(case, options):
    report = run(build("bugs.c"), case, options=options.split()).stderr
    text = under_agent("bugs.c", case, "inquest-why", options=options).stdout

    def lines(text):
        return re.sub(r"0x\w+|(thread|pid) \d+|; add --gdb.*", "", text[text.index("inquest: "):]).split("\n\n")[:3]
    assert lines(text) == lines(report)


def test_why_needs_no_agent_and_knows_a_breakpoint_for_none():
    commands = ["break main", "run", "inquest-why", "continue", "up", "inquest-why", "frame"]
    text = gdb("--args", build("crashes.c"), "null_write", commands=commands).stdout
    assert re.search(r"no fault: .*SIGSEGV on a write to 0x10.*followed a null pointer.*\n#1 ", text, re.S), text


def test_a_pointer_in_a_register_is_no_leak():
    text = under_agent("guarded.c", "registers", "inquest-leaks --json -").stdout
    result = json.JSONDecoder().raw_decode(text[text.index('{\n  "format"'):])[0]
    assert [finding["bytes"] for finding in result["findings"]] == [333]


def test_the_names_of_guardrails(tmp_path):
    path = tmp_path / "in flight"
    done = gdb("--args", build("guarded.c"), "states", commands=[
        "set startup-with-shell off", f"set environment LD_PRELOAD={AGENT}", "inquest-why", "break show", "run",
        "gr-find-header kept + 3", "gr-print-addr-info freed", "gr-find-delay-list freed", "gr-find-delay-list kept",
        "gr-heap-meta-corruption &kept[96]", "gr-heap-meta-corruption kept", f"gr-dump-in-flight '{path}'",
        "inquest-block", "inquest-block nonsense"])
    assert "3 bytes into the 96-byte block" in done.stdout and '"reaper":' in done.stdout
    assert re.findall(r"0x\w+ is (.*)", done.stdout) == [
        "in the quarantine of freed blocks", "not in the quarantine of freed blocks", "in a guard page",
        "not in a guard page"]
    assert (96, ["malloc", "states"]) in [(finding["bytes"], functions(finding["stacks"]["allocated"])[:2])
                                          for finding in leaks(path)["findings"]]
    for complaint in "there is no process or core", "give an address", 'No symbol "nonsense"':
        assert complaint in done.stderr


@pytest.mark.parametrize("verb, source, case, status", [
    ("run", "bugs.c", "freed_read", 99), ("run", "bugs.c", "double_free", 99),
    ("catch", "crashes.c", "overflow_in_thread", 139)])
def test_gdb_stops_at_the_faulty_frame_and_reads_standard_input(verb, source, case, status):
    result = run(build(source), case, verb=verb, inquest=SANITIZED, options=["--gdb"], start_new_session=True,
                 input='continue\npython print("at line", gdb.selected_frame().find_sal().line)\ninquest-why\n')
    line = next(frame["line"] for frame in result.finding["stacks"]["access"] if "line" in frame)
    assert result.status == status and f"at line {line}\n" in result.stderr, result.stderr
    assert result.stderr.count(result.finding["verdict"]) == 2 and "until gdb quits" in result.stderr
    assert "--gdb" not in result.finding["next"]


def test_the_run_goes_on_after_each_gdb():
    plain = run(build("bugs.c"), "several_errors", options=["--keep-going"])
    result = run(build("bugs.c"), "several_errors", options=["--keep-going", "--gdb"], start_new_session=True)
    assert (result.status, result.stdout) == (99, plain.stdout)
    assert result.stderr.count("inquest: stopped at the error") == len(plain.findings) > 1
    assert "add --gdb" in plain.stderr


def test_gdb_gets_the_terminal_and_its_ctrl_c():
    pid, terminal = pty.fork()
    if pid == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execve(INQUEST, [INQUEST, "run", "--gdb", build("bugs.c"), "freed_read"], {**os.environ, "TERM": "dumb"})

    def expect(text):
        seen = ""
        while not re.search(text, seen, re.S):
            assert select.select([terminal], [], [], TIMEOUT)[0], seen
            seen += os.read(terminal, 4096).decode()
        return seen
    try:
        assert f"bugs.c:{marked_line('bugs.c', 'freed_read', 'access')}" in expect(r"stopped at the error.*\(gdb\) ")
        os.write(terminal, b"\x03")
        expect(r"Quit.*\(gdb\) ")
        os.write(terminal, b"quit\n")
        expect("1 heap error")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 99
    finally:
        os.close(terminal)


def test_the_process_lets_the_launchers_gdb_attach(tmp_path):
    (tmp_path / "gdb").symlink_to(shutil.which("true"))
    result = run(build("bugs.c"), "freed_read", options=["--gdb"], start_new_session=True,
                 prefix=["strace", "-f", "-e", "trace=prctl,execve", "-o", tmp_path / "calls"],
                 env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    calls = (tmp_path / "calls").read_text()
    assert result.status == 99 and f"PR_SET_PTRACER, {calls.split()[0]}" in calls


def test_a_missing_gdb_is_told_before_the_program_runs(tmp_path):
    done = execute([INQUEST, "run", "--gdb", shutil.which("echo"), "ran"], env={"PATH": str(tmp_path)})
    assert (done.returncode, done.stdout) == (125, "") and "--gdb needs gdb" in done.stderr


def test_the_installed_script_finds_the_installed_command(tmp_path):
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", tmp_path], check=True, capture_output=True)
    script = execute([tmp_path / "bin" / "inquest", "gdb-script"]).stdout.strip()
    done = execute(["gdb", "-nx", "-batch", "-x", script, "-ex", "python print(find_inquest())"])
    assert done.stdout == f"{tmp_path}/bin/inquest\n"


def test_an_address_near_null_is_counted_in_bytes():
    with waiting("at_rest") as process:
        assert [why(process.pid, address)["cause"].split("(")[1] for address in "12"] == ["1 byte in)", "2 bytes in)"]


def test_registers_are_taken_only_from_a_debugger_that_holds_the_process(tmp_path):
    (tmp_path / "bad").write_text("thread 1 2\n")
    (tmp_path / "none").write_text("")
    with waiting("at_rest") as process:
        assert "line 1 of" in command("inspect", process.pid, "-c", f"why -registers {tmp_path}/bad").stderr
        assert "were not given" in command("inspect", process.pid, "-c", f"why -registers {tmp_path}/none").stderr
