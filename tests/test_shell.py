"""inquest inspect: the shell itself, and its commands about threads, raw memory and locks."""
import fcntl
import os
import re
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from commands import answers, command, dump
from harness import SANITIZED, build, functions
from waiter import await_rest, gdb, waiting


@pytest.fixture(scope="module")
def deadlocked(tmp_path_factory):
    """The process and its core."""
    core = tmp_path_factory.mktemp("shell") / "core"
    with waiting("deadlock", program=build("troubled.c")) as process:
        dump(process.pid, core)
        yield process, core


def answers_at_rest(process, *lines):
    await_rest(process.pid)
    return answers(process.pid, *lines)


def state(pid):
    return re.search(r"State:\t(\w)", Path(f"/proc/{pid}/status").read_text())[1]


@pytest.mark.parametrize("line", [
    "thread 1", "bt", "~*e k", "~2e frame 3", "~*e registers", "~1e stack 40", "whatis ledger", "whatis transfer",
    "whatis $rsp", "whatis 0", "dq motto 1", "db banner 40", "dd accounts 4", "modules", 'search "<b>stays"',
    "strings -min 25", "locks -all -stacks"])
def test_the_same_answer_live_and_on_a_core(deadlocked, line):
    process, core = deadlocked
    assert answers_at_rest(process, line) == answers(core, line)


def test_threads_and_frames(deadlocked):
    threads, chosen, stack, frame, up, down = answers(deadlocked[1], "!Threads", "~1s", "K", "frame 2", "up", "down 3")
    assert [thread["waits"] for thread in threads["threads"]] == [
        "read", "mutex ledger", "mutex accounts", "mutex accounts"]
    assert (chosen["name"], stack["tid"]) == ("transfer", chosen["tid"])
    assert [frame["function"], up["function"], down["frame"]] == [*functions(stack["frames"])[2:4], 0]
    assert answers(deadlocked[1], f"thread {chosen['tid']}", "thread transfer")[1]["index"] == 1


def test_registers_equal_gdbs_and_lost_ones_are_not_guessed(deadlocked):
    process, core = deadlocked
    inner, _, outer = answers(core, "registers", "frame 4", "r")
    for answer, number in (inner, 0), (outer, 4):
        theirs = dict(re.findall(r"^(r\w+) +(0x\w+)", gdb(process.args[0], core, "-ex", f"frame {number}", "-ex",
                                                          "info registers"), re.M))
        known = {register["name"]: register["value"] for register in answer["registers"] if "value" in register}
        assert known.items() <= theirs.items() and len(known) == (8 if number else 17)


def test_memory_is_explained(deadlocked):
    pointer, = answers(deadlocked[1], "dq motto 1")[0]["words"]
    assert pointer["meaning"].endswith('"kept in the file"')
    text, found, slots, variable, code, local = answers(
        deadlocked[1], f"db {pointer['value'][2:].upper()} L4", f"search {pointer['value']}", "~1e stack 16",
        "whatis ledger", "whatis audit", "whatis $SP")
    assert (text["rows"][0]["hex"], text["rows"][0]["text"]) == ("6b 65 70 74", "kept")
    assert [match["address"] for match in found["matches"]] == [pointer["address"]]
    assert any(re.match(r"returns to #\d transfer at troubled.c:", slot.get("meaning", ""))
               for slot in slots["threads"][0]["slots"])
    assert [answer["kind"] for answer in (variable, code, local)] == ["static", "code", "stack"]
    assert code["code"][0]["function"] == "audit"


def test_variables_on_every_thread(deadlocked):
    threads = answers(deadlocked[1], "~*e print motto")[0]["threads"]
    assert len(threads) == 4 and all("kept in the file" in str(thread) for thread in threads)


def test_a_comparison_on_every_thread_is_no_redirection(deadlocked, tmp_path):
    done = command("inspect", deadlocked[1], "-c", "~*e print motto>motto", cwd=tmp_path)
    assert (done.returncode, done.stdout.count("thread "), list(tmp_path.iterdir())) == (0, 4, [])


def test_searching_for_utf16():
    text = "Grüße € 😀"
    code = f"import sys; kept = {text!r}.encode('utf-16-le'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        by_text, by_bytes = answers_at_rest(process, f"search -utf16 '{text}'",
                                            f"search -bytes {text.encode('utf-16-le').hex()}")
    assert by_text["matches"] == by_bytes["matches"] != []


def test_searching_touches_no_unused_memory():
    with waiting("with_memory") as process:
        def resident():
            return re.findall(r"(?:VmRSS|VmPTE):.*", Path(f"/proc/{process.pid}/status").read_text())
        answers_at_rest(process, "threads")
        before = resident()
        by_text, by_bytes = answers_at_rest(process, "search 'SPARSE'", "search -bytes 535041525345")
        assert resident() == before
    assert by_text["matches"] == by_bytes["matches"] and by_text["count"] == 2


def test_locks_as_text(deadlocked):
    assert re.search(r"mutex ledger at 0x\w+: DEADLOCK\n  held by thread \d+ .*, in audit at troubled.c:\d+\n"
                     r'  awaited by thread \d+ "transfer", in transfer',
                     command("inspect", deadlocked[1], "-c", "locks").stdout)


def test_every_command_has_help_and_an_example_that_parses(deadlocked):
    rows = [row for group in answers(deadlocked[1], "help")[0]["groups"] for row in group["commands"]]
    helps = answers(deadlocked[1], *(f"help {row['name']}" for row in rows))
    assert len(rows) > 25 and [answer["example"] for answer in helps] == [row["example"] for row in rows]
    done = command("inspect", deadlocked[1], input="\n".join(row["example"] for row in rows if row["name"] != "quit"))
    assert not re.search("usage:|unknown command", done.stderr), done.stderr


@pytest.mark.parametrize("line, complaint", [
    ("thraeds", "similar: threads"), ("thread 99", "no thread 99"), ("frame 99", "no frame 99"), ("bt x", "no number"),
    ("dq", "usage: dq ADDRESS"), ("dq 8", "nothing is mapped"), ("dq nowhere", "nowhere"), ("dq $xyz", "xyz"),
    ("db banner 999999999", "at most 64 MB"), ("locks -x", "unknown option"), ("search 'a", "not closed"),
    ("threads > /nowhere/x", "cannot write"), ("threads > /dev/full", "No space"), ("threads | /nowhere", "not be run"),
    ("search 1 20 10", "must end after"),
    ("threads >", "give a file"), ("dump", "a dump already"), ("~*e stop", "about no thread")])
def test_a_failed_command_says_why_and_the_script_goes_on_to_exit_1(deadlocked, line, complaint):
    done = command("inspect", deadlocked[1], "-c", line, "-c", "thread 0")
    assert done.returncode == 1 and complaint in done.stderr and done.stdout.startswith("thread 0")


def test_scripts_as_people_save_them(deadlocked):
    script = "\ufeff# the threads\r\n\r\n  !THREADS  \r\n\tbt 1\r\nquit\r\nnonsense"
    assert [answer["command"] for answer in answers(deadlocked[1], script)] == ["!THREADS", "bt 1", "quit"]


def test_pipes_and_files(deadlocked, tmp_path):
    done = command("inspect", deadlocked[1], "-c", "threads|grep -c mutex", "-c", "bt 1 > 'a b'", "-c", "bt 1 >> 'a b'",
                   "-c", "db $rsp 4000 | head -1 | wc -l", "-c", 'search "a | b > c"', cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "3\n1\nfound: 0\n")
    assert (tmp_path / "a b").read_text().count("#0") == 2
    size = deadlocked[1].stat().st_size
    assert "is a core" in command("inspect", deadlocked[1], "-c", f"bt > {deadlocked[1]}").stderr
    assert deadlocked[1].stat().st_size == size


def test_a_process_stands_still_only_when_it_is_told_to(tmp_path):
    with waiting("healthy", program=build("troubled.c")) as process:
        look = f"| cat >/dev/null; grep -c 'State:.t' /proc/{process.pid}/status"
        done = command("inspect", process.pid, input=f"r {look}\nstop\nbt {look}\ndump {tmp_path}/core {look}\n"
                       f"dumpheap -stat {look}\ncontinue\nbt {look}\nstop")
        assert (done.returncode, done.stdout.split()) == (0, list("01110")), done.stderr
        assert process.communicate("x")[0] == "alive\ndone\n"
    assert answers(tmp_path / "core", "threads")


def test_a_slow_reader_does_not_keep_it_stopped():
    with waiting("crowd", 400) as process, subprocess.Popen([SANITIZED, "inspect", str(process.pid), "-c", "~*e r"],
                                                            stdout=subprocess.PIPE) as inquest:
        assert os.read(inquest.stdout.fileno(), 1) == b"t"
        assert state(process.pid) != "t" and len(inquest.communicate()[0]) > 200000


def test_a_process_that_ends_meanwhile():
    with waiting("healthy", program=build("troubled.c")) as process:
        done = command("inspect", process.pid, "-c", f"bt | cat >/dev/null; kill -9 {process.pid}; "
                       f"until grep -q State:.Z /proc/{process.pid}/status; do :; done", "-c", "bt")
    assert done.returncode == 1 and "has ended" in done.stderr


def test_the_terminal_has_completion_history_and_a_ctrl_c_that_ends_only_the_command():
    terminal, other_end = os.openpty()

    def press(keys):
        """The prompt may show before the terminal leaves its line mode, in which it would eat a Ctrl-D."""
        while keys and termios.tcgetattr(terminal)[3] & termios.ICANON:
            os.sched_yield()
        os.write(terminal, keys)

    def expect(keys, text):
        press(keys)
        seen = b""
        while not re.search(text, seen, re.S):
            seen += os.read(terminal, 65536)

    with waiting("with_memory") as process, subprocess.Popen(
            [SANITIZED, "inspect", str(process.pid)], stdin=other_end, stdout=other_end, stderr=other_end,
            start_new_session=True,
            env={**os.environ, "TERM": "xterm", "LSAN_OPTIONS": "detect_leaks=0"},  # libedit loses two names
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as inquest:
        os.close(other_end)
        expect(b"", b"inquest> ")
        expect(b"modu\t\r", b"Build ID.*inquest> ")
        expect(b"\x1b[A\r", b"Build ID.*inquest> ")
        expect(b"d\t", b"dumpheap.*inquest> d")
        expect(b"\x15dq sparse 1\r", b" 0000.*inquest> ")
        sparse = answers_at_rest(process, "dq sparse 1")[0]["words"][0]["value"]
        expect(f"db {sparse} 60000000\r".encode(), b"SPARSE")
        inquest.send_signal(signal.SIGINT)
        expect(b"", b"cancelled.*inquest> ")
        expect(b"stop\r", rb"\(stopped\)> ")
        expect(b"nonsense\r", rb"unknown command.*\(stopped\)> ")
        assert state(process.pid) == "t"
        press(b"\x04")
        assert inquest.wait() == 0 and state(process.pid) != "t"
