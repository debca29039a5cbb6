"""patch, set and provoke, on programs that run."""
import contextlib
import json
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from commands import replies, command
from harness import INQUEST, ROOT, SANITIZED, TIMEOUT, build, execute, fuzz
from managed import MAJORS, program, running
from waiter import await_rest, waiting

AS_USUAL = ["-fbuiltin", "-foptimize-sibling-calls"]
BUILDS = {"gcc": ("gcc",), "gcc-O0": ("gcc", "-O0"), "gcc-fixed": ("gcc", "-fno-pie", "-no-pie", "-fcf-protection"),
          "clang": ("clang",), "clang-O0-fixed": ("clang", "-O0", "-fno-pie", "-no-pie")}
LONGER = "a text that is a good deal longer"


@contextlib.contextmanager
def patient(name="gcc", prefix=()):
    compiler, *flags = BUILDS[name]
    with waiting(program=build("patched.c", *AS_USUAL, "-rdynamic", *flags, compiler=compiler),
                 prefix=prefix) as process:
        yield process


def say(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()
    lines = []
    while (answer := process.stdout.readline()) != ".\n":
        assert answer, f"it has ended with {process.wait()}"
        lines.append(answer)
    return "".join(lines)


def ask(process, *lines):
    return replies(process.pid, *lines)


def do(process, *lines):
    answers = ask(process, *lines)
    assert [answer["error"] for answer in answers if "error" in answer] == []
    return answers


def states(process):
    return {patch["number"]: patch["state"] for patch in do(process, "patch list")[0]["patches"]}


def notes(answer):
    return " ".join(note["text"] for note in answer.get("notes", []))


def code_of(process):
    """Of the program, with its constants."""
    lines = [line.split() for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()]
    ranges = [[int(end, 16) for end in words[0].split("-")] for words in lines
              if words[-1].endswith("/patched") and "w" not in words[1]]
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        return [os.pread(memory.fileno(), end - start, start) for start, end in ranges]


def frame_of(process, function):
    await_rest(process.pid)
    return f"frame {[frame.get('function') for frame in do(process, 'bt')[0]['frames']].index(function)}"


@pytest.mark.parametrize("name", BUILDS)
def test_literals_and_results_change_and_a_later_run_restores_them(name):
    with patient(name) as process:
        def outputs():
            return [say(process, word) for word in "hello twin printed counted formatted measured results".split()]

        before, code = outputs(), code_of(process)
        do(process, 'patch string hello "Hello, world!" "Hello, \\"wide\\" world, 100% sure!"',
           r'patch string printed "Hello, printf!\n" "-Hello, a longer printf!\n"',
           r'patch string counted "Hello, fwrite!\n" "Hello, a longer fwrite!\n"',
           r'patch string formatted "seed %d of %s\n" "the seed is %4x\n"',
           'patch string measured "a slice" "cut" -length change', f'patch string keep "kept for later" "{LONGER}"',
           "patch return answer -7", "patch return half 1.25", "patch return wide 0x123456789")
        assert outputs() == ['Hello, "wide" world, 100% sure!\n', "Hello, world!\n", "-Hello, a longer printf!\n",
                             "Hello, a longer fwrite!\n", "the seed is   29\n", "cut\n", f"-7 1.25 {0x123456789}\n"]
        say(process, "keep")
        assert states(process) == dict.fromkeys(range(1, 10), "active")
        do(process, "patch undo 1", "patch undo")
        assert list(states(process)) == list(range(2, 9))
        do(process, "patch undo all", 'patch string twin "Hello, world!" "overwrites nothing"', "patch undo")
        assert (outputs(), code_of(process), states(process)) == (before, code, {})
        assert say(process, "recall") == LONGER + "\n"


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_loop_that_has_the_pointer_in_a_register_changes_too(name):
    with patient(name) as process:
        before = say(process, "forever")
        first, second = do(process, 'patch string forever "Hello, world!" "Hello again, world!"',
                           r'patch string forever "Hello, stream!\n" "Hello again, stream!\n"')
        assert [(len(patch["edits"]), len(patch["registers"])) for patch in first["patches"] + second["patches"]] == [
            (1, 1), (2, 1)]
        assert say(process, "") == "Hello again, world!\nHello again, stream!\n"
        do(process, "patch undo all")
        assert say(process, "") == before


def test_code_with_no_free_addresses_around_it_gets_a_low_one():
    with patient() as process:
        say(process, "crowded")
        before = say(process, "forever")
        made, = do(process, f'patch string forever "Hello, world!" "{LONGER}"')
        assert int(made["mapped"], 16) < 1 << 31 and say(process, "").startswith(LONGER)
        do(process, "patch undo")
        assert say(process, "") == before


def test_cxx_in_a_library():
    library = build("patched.cc", *AS_USUAL, "-shared", "-fPIC")
    with patient(prefix=["env", f"LD_PRELOAD={library}"]) as process:
        do(process, f'patch string streamed "Hello, stream!" "{LONGER}"',
           f'patch string appended "Hello, append!" "{LONGER}"')
        assert say(process, "streamed") == say(process, "appended") == LONGER + "\n"
        refusal = ask(process, 'patch string constructed "Hello, a string of some length!" "no"')[0]["error"]
        assert "built the characters into the code" in refusal


def test_what_is_not_safe_is_refused_with_the_reason():
    reasons = {
        'patch string hello "Hello" "x"': "no such literal",
        r'patch string printed "Hello, printf!\n" "x"': "must end in one too",
        r'patch string formatted "seed %d of %s\n" "%s"': "other arguments",
        'patch string copied "built into code" "x"': "built the characters into the code",
        r'patch string either "yes\n" "indeed\n"': "may serve other code too",
        'patch string measured "a slice" "x"': "may be its length",
        r'patch string hello "Hello, world!" "a\0b"': "cannot hold a NUL",
        "patch return looping 5": "leads into the 6 bytes", "patch return entered 5": "leads into the 6 bytes",
        "patch return tiny 5": "has room for 1 bytes", "patch return sleeper 5": "stands within the code",
        "patch return endless void": "never returns",
        "patch return hello 5": "returns nothing", "patch return answer": "returns int",
        "patch return answer 0x100000000": "does not fit", "patch return tiny": "give a value, or 'void'",
        "patch undo": "there are no patches", "patch undo 7": "no patch 7", "patch string hello": "missing",
        "set fixed = 1": "read-only", "set config.low = 8": "3 bits", 'set config.name = "too long"': "takes 9 bytes",
        "set seed + 1 = 2": "no place of its own", "set seed += 1": "PLACE = VALUE", "set *(int *)8 = 1": "cannot read",
        "provoke stack-overflow": "add --yes"}
    with patient() as process:
        say(process, "asleep")
        await_rest(process.pid)
        code = code_of(process)
        errors = [answer.get("error", "") for answer in ask(process, "stop", *reasons)[1:]]
        assert {line: error for (line, reason), error in zip(reasons.items(), errors) if reason not in error} == {}
        assert (code_of(process), states(process)) == (code, {})


def test_patches_of_the_same_code_are_undone_in_order_and_inlined_copies_are_named():
    with patient() as process:
        do(process, 'patch string hello "Hello, world!" "second"', 'patch string hello "second" "the third"')
        assert (states(process), say(process, "hello")) == ({1: "covered", 2: "active"}, "the third\n")
        refusals = ask(process, "patch undo 1", "patch return hello")
        assert all("undo it first" in answer["error"] for answer in refusals)
        assert "inlined into inliner" in notes(do(process, "patch return shared 0")[0])


def test_a_seccomp_filter_takes_force():
    with patient() as process:
        say(process, "filtered")
        assert "seccomp" in ask(process, "patch return answer 1")[0]["error"]
        do(process, "patch return answer 1 -force")
        assert say(process, "results").startswith("1 ")


def test_a_patch_that_was_made_halfway_is_sound_and_can_be_undone():
    with patient() as process:
        code = code_of(process)
        made, = do(process, r'patch string counted "Hello, fwrite!\n" "Hello, and so\n\non\n"')
        length = made["patches"][0]["edits"][1]
        with open(f"/proc/{process.pid}/mem", "r+b") as memory:
            os.pwrite(memory.fileno(), bytes.fromhex(length["before"]), int(length["address"], 16))
        assert (states(process), say(process, "counted")) == ({1: "partial"}, "Hello, and so\n\n")
        do(process, "patch undo")
        assert code_of(process) == code


ROUND = [f'patch string work "short text" "{LONGER}"', "patch return answer -7", "patch undo 1", "patch undo"]


def test_a_thousand_rounds_do_not_harm_busy_threads():
    with patient() as process:
        code = code_of(process)
        say(process, "busy")
        do(process, *ROUND[:2])
        say(process, "await_new")
        done = execute([INQUEST, "inspect", process.pid], input="\n".join(500 * (ROUND[2:] + ROUND[:2])))
        assert done.returncode == 0, done.stderr
        do(process, "patch undo all")
        say(process, "await_old")
        assert code_of(process) == code


def test_inquest_may_be_killed_at_any_moment():
    with patient() as process:
        code = code_of(process)
        say(process, "forever")
        script = 16 * ["-c", r'patch string forever "Hello, stream!\n" "Hello again, stream!\n"', "-c", "patch undo"]
        for lines in range(0, 60, 6):
            with subprocess.Popen([INQUEST, "inspect", str(process.pid), *script], stdout=subprocess.PIPE) as shell:
                for _ in range(lines):
                    shell.stdout.readline()
                shell.kill()
            do(process, "patch undo all")
            assert (say(process, ""), code_of(process)) == ("Hello, world!\nHello, stream!\n", code)


def test_the_ledger_of_format_1_is_still_read():
    done = command("inspect", ROOT / "tests" / "samples" / "patches-1.core.zst", "--json", "-", "-c", "patch list",
                   "-c", "patch undo", "-c", "set $rax = 1")
    listed, *changes = json.loads(done.stdout)["commands"]
    assert [(patch["number"], patch["function"], patch["change"], len(patch["edits"]))
            for patch in listed["patches"]] == [(2, "counted", r'"Hello, fwrite!\n" -> "Hello again\n"', 2),
                                                (3, "answer", "returns 42 at once", 1)]
    assert all("only a live process" in answer["error"] for answer in changes)


def test_fuzzed_ledgers(tmp_path):
    core = subprocess.check_output(["zstdcat", ROOT / "tests" / "samples" / "patches-1.core.zst"])
    area = core[core.index(b"inquest-patches\0\1\0\0\0"):]
    (tmp_path / "area").write_bytes(area[:int.from_bytes(area[32:36], "little")])
    fuzz("ledger", 2000, tmp_path / "area")


def test_a_mini_dump_does_not_deny_that_there_are_patches(tmp_path):
    with patient() as process:
        do(process, "patch return answer 1")
        assert command("dump", process.pid, "--mini", "-o", tmp_path / "core").returncode == 0
    done = command("inspect", tmp_path / "core", "-c", "patch list")
    assert "no patches" not in done.stdout and "patches may be recorded" in done.stdout + done.stderr


@pytest.mark.parametrize("name", ["gcc-O0", "clang"])
def test_set(name):
    with patient(name) as process:
        answers = do(process, "set config.retries = config.retries * 3", "set config.middle=101",
                     "set config.sign = -8", 'set config.name = "a=\\tb"', "set config.ratio = 2",
                     "set config.mode = FAST")
        assert (answers[0]["before"], answers[0]["after"]) == ("3", "9")
        assert say(process, "settings") == "9 5 101 -8 2 a=\tb 1\n"
        assert say(process, "counting") == "41\n"
        frame = frame_of(process, "counting")
        answer = do(process, frame, "set count = -1000")[1]
        assert ("register" in answer, say(process, "")) == (name == "clang", "-959\n")
        do(process, frame_of(process, "counting"), f"set *(int *){answer['address']} = 1")
        assert say(process, "") == "42\n"


def test_set_changes_a_register_of_the_thread_itself():
    with patient() as process:
        say(process, "asleep")
        await_rest(process.pid)
        do(process, "thread 1", "set $r15 = 0x1234")
        assert do(process, "thread 1", "print/x $r15")[1]["value"] == "0x1234"


@pytest.mark.parametrize("prepare, thread, where", [("guarded", 0, "main"), ("asleep", 1, "a thread")])
def test_provoke_reaches_the_handler_with_the_callers_intact(prepare, thread, where):
    with patient(prefix=["prlimit", f"--stack={8 << 20}"]) as process:
        say(process, prepare)
        await_rest(process.pid)
        *_, stack = do(process, "stop", f"provoke stack-overflow {thread} --yes", f"thread {thread}", "bt")
        assert {"main", "start_thread", "sleep_guarded"} & {frame.get("function") for frame in stack["frames"]}
        assert (process.stdout.readline(), process.wait(TIMEOUT)) == (f"overflow in {where}\n", 3)


def test_provoke_asks_first():
    with patient(prefix=["prlimit", f"--stack={8 << 20}", "--core=0"]) as process:
        keyboard, terminal = pty.openpty()
        with subprocess.Popen([SANITIZED, "inspect", str(process.pid)], stdin=terminal, stdout=terminal,
                              stderr=terminal) as shell:
            def type_after(prompt, line):
                shown = b""
                while prompt not in shown:
                    shown += os.read(keyboard, 1)
                while termios.tcgetattr(keyboard)[3] & termios.ICANON:
                    os.sched_yield()
                os.write(keyboard, line + b"\n")

            try:
                type_after(b"inquest> ", b"provoke stack-overflow")
                type_after(b"[y/N]", b"")
                type_after(b"inquest> ", b"provoke stack-overflow")
                assert say(process, "hello") == "Hello, world!\n"
                type_after(b"[y/N]", b"y")
                assert process.wait(TIMEOUT) == -signal.SIGSEGV
            finally:
                shell.kill()
                os.close(keyboard)
                os.close(terminal)


@pytest.mark.parametrize("major", MAJORS)
@pytest.mark.parametrize("settings", [{}, {"DOTNET_TieredCompilation": "0"}], ids=["tiered", "optimized"])
def test_dotnet(major, settings):
    with running(program("Patched.cs", major, "-optimize"), env=settings) as process:
        def outputs():
            return [say(process, word) for word in ["hello", "twin", "truth", "keep"]]

        before = outputs()
        hello, *_ = do(process, 'patch string Patched.Hello "Hello, world!" "Hello, wide w\u00f6rld \U0001f600!"',
                       'patch string System.Boolean.ToString() "True" "Very true"',
                       f'patch string Patched.Text "short text" "{LONGER}"')
        assert outputs() == ["Hello, wide w\u00f6rld \U0001f600!\n", "Hello, world!\n", "Very true\n", ""]
        is_tiered = "DOTNET_TieredCompilation" not in settings
        assert ("would drop this patch" in notes(hello)) == is_tiered
        do(process, "patch undo all")
        assert say(process, "collect") == f"{LONGER} True {len(LONGER)}\n"
        assert outputs() == before


def test_rounds_do_not_harm_a_managed_thread_that_allocates():
    with running(program("Patched.cs", MAJORS[-1], "-optimize"), env={"DOTNET_TieredCompilation": "0"}) as process:
        say(process, "keep")
        say(process, "busy")
        do(process, *25 * [ROUND[0].replace("work", "Patched.Text"), "patch undo"])
        assert say(process, "collect").endswith(" True 10\n")


def test_a_managed_patch_that_recompilation_drops_is_listed_so():
    with running(program("Patched.cs", MAJORS[-1], "-optimize")) as process:
        say(process, "keep")
        do(process, f'patch string Patched.Text "short text" "{LONGER}"')
        say(process, "heat")
        assert states(process) == {1: "bypassed"}
