"""Leaks at exit, and suppressions."""
import json
import re

import pytest

from harness import INQUEST, build, cases_of, execute, functions, line_in, marked_line, run, run_bare

# case: (class, bytes, blocks) of each finding, largest first.
LEAKS = {
    "many_alike": [("direct", 1 << 20, 1), ("direct", 5000, 1), ("direct", 1900, 100)],
    "pointer_in_freed_block": [("direct", 7, 1)],
    "formatted": [("direct", 6, 1)],
    "in_a_thread_that_ended": [("direct", 77, 1)],
    "after_closing_descriptors": [("direct", 33, 1)],
    "in_a_forked_child": [("direct", 22, 1), ("direct", 11, 1)],
}
INNOCENT = [case for case in cases_of("leaks.c") if case.startswith("held_") or case == "after_the_main_thread_ended"]


def amounts(result):
    return [(leak["class"], leak["bytes"], leak["blocks"]) for leak in result.leaks]


@pytest.mark.parametrize("case", LEAKS)
def test_leak(case, mode):
    assert amounts(run(build("leaks.c"), case, mode=mode).assert_clean()) == LEAKS[case]


@pytest.mark.parametrize("case", INNOCENT)
def test_no_leak(case, mode):
    library = build("plugin.c", "-shared", "-fPIC", name="libplugin.so")
    result = run(build("leaks.c"), case, library, mode=mode, options=["--leaks=fail"]).assert_clean()
    assert result.leaks == [] and result.json["summary"]["leak_checks"] > 0
    assert "interrupted" not in result.stdout


def test_a_long_list_is_followed_to_its_end():
    summary = run(build("leaks.c"), "a_long_list", 500000).json["summary"]["leaks"]
    assert summary["direct"]["blocks"] == 0 and summary["reachable"]["blocks"] >= 1000000


@pytest.mark.parametrize("case", ["many_alike", "list_and_cycle", "pointer_in_freed_block", "twenty_sites"])
def test_totals_equal_valgrinds(case):
    program = build("leaks.c", "-gdwarf-4")
    report = execute(["valgrind", "--leak-check=summary", program, case]).stderr.replace(",", "")
    ours = run(program, case).json["summary"]["leaks"]
    theirs = {words: (int(size), int(count))
              for words, size, count in re.findall(r"(\w+) lost: (\d+) bytes in (\d+) blocks", report)}
    # Valgrind's heap lies so low that a stray number can point into a large block, which is then "possibly" lost.
    assert (ours["direct"]["bytes"], ours["direct"]["blocks"]) == tuple(
        map(sum, zip(theirs["definitely"], theirs["possibly"])))
    assert (ours["indirect"]["bytes"], ours["indirect"]["blocks"]) == theirs["indirectly"]


def test_the_report():
    result = run(build("leaks.c"), "many_alike")
    assert line_in(result.leaks[2]["stacks"]["allocated"], "leaks.c") == marked_line("leaks.c", None, "lost")
    assert (result.leaks[2]["each"], result.stdout) == (19, "done\n")
    assert "leak: 1,900 bytes in 100 blocks of 19 that nothing points to" in result.stderr
    assert "leaked 1,055,476 bytes in 102 blocks directly and 0 bytes in 0 blocks indirectly" in result.stderr


@pytest.mark.parametrize("options, shown", [([], 10), (["--leak-limit=3"], 3), (["--leak-limit=0"], 20)])
def test_the_largest_are_printed(options, shown):
    command = [build("leaks.c"), "twenty_sites"]
    for text in (execute([INQUEST, "run", *options, *command]).stderr, run(*command, options=options).stderr,
                 run_bare(*command, options=" ".join(options)).stderr):
        assert re.findall(r"leak: (\d+) byte", text) == [str(20 - i) for i in range(shown)]
        assert "leaked 210 bytes in 20 blocks" in text
    assert len(run(*command, options=options).leaks) == 20


def test_modes():
    command = [build("leaks.c"), "formatted"]
    results = {name: run(*command, options=["--leaks", name]) for name in ("report", "fail", "all", "off")}
    assert {name: (result.status, [leak["class"] for leak in result.leaks]) for name, result in results.items()} == \
        {"report": (0, ["direct"]), "fail": (99, ["direct"]), "all": (0, ["direct", "reachable"]), "off": (0, [])}
    bare = run_bare(*command, options="--leaks=fail")
    assert (bare.returncode, bare.stdout) == (99, "done\n")


def test_under_gdb(tmp_path):
    result = execute([INQUEST, "run", "--json", tmp_path / "json", "gdb", "-nx", "-batch", "-iex",
                      "set debuginfod enabled off", "-ex", "run", "--args", build("leaks.c"), "in_a_thread_that_ended"])
    assert "exited normally" in result.stdout
    findings = json.loads((tmp_path / "json").read_text())["findings"]
    assert [leak["bytes"] for leak in findings if leak["program"].endswith("/leaks")] == [77]


def test_a_check_that_cannot_be_made_is_not_passed():
    result = run(build("hostile.c"), "closed_descriptors_and_new_directory", options=["--leaks=fail"])
    assert result.status == 125 and "leaks could not be checked in 1 process" in result.stderr


def suppressed_by(text, tmp_path, *command, **more):
    (tmp_path / "file").write_bytes(text.encode())
    return run(*command, options=["--leaks=fail", "--suppressions", tmp_path / "file"], mode="sanitized", **more)


def entry(*lines):
    return "{\n name\n" + "".join(f" {line}\n" for line in lines) + "}\n"


@pytest.mark.parametrize("text, matches", [
    (entry("Memcheck:Leak", "fun:malloc", "fun:lose", "fun:many_alike"), True),
    (entry("Memcheck:Leak", "match-leak-kinds: definite, possible", "...", "fun:m?ny_*"), True),
    (entry("Memcheck:Leak", "fun:*alloc", "obj:*/leaks", "...", "fun:main"), True),
    (entry("Memcheck:Leak", "fun:malloc", f"src:leaks.c:{marked_line('leaks.c', None, 'lost')}"), True),
    ("\ufeff# mine\r\n\r\n==12== noise\r\n" + entry("memcheck:leak", "FUN: malloc ").replace("\n", "\r\n"), True),
    (entry("Helgrind:Race", "anything") + entry("Memcheck:Param", "write(buf)", "fun:x") + "leak:many_al\n", True),
    ("leak:^lose$", True), ("leak:programs/*.c", True),
    ("leak:^ose", False), ("leak:los$", False),
    (entry("Memcheck:Leak", "fun:lose"), False), (entry("Memcheck:Leak", "fun:malloc", "fun:many_alike"), False),
    (entry("Memcheck:Leak", "match-leak-kinds: reachable", "..."), False), (entry("Memcheck:Addr4", "..."), False),
    (entry("Memcheck:Leak", "fun:malloc", "src:leaks.c:1"), False),
    (entry("Memcheck:Leak", "fun:calloc", "..."), False),
    (entry("Memcheck:Leak", "fun:other", "...", "fun:main"), False),
])
def test_suppression(text, matches, tmp_path):
    result = suppressed_by(text, tmp_path, build("leaks.c"), "many_alike")
    assert (result.status, len(result.leaks), result.json["summary"]["suppressed"]) == \
        ((0, 0, 3) if matches else (99, 3, 0))


@pytest.mark.parametrize("text, message", [
    ("\n\nlose\n", "file:3: expected '{' or 'leak:PATTERN', not 'lose'"),
    (entry("Memcheck:Leak", "fun:a", "func:b"), "file:5: expected 'fun:NAME'"),
    (entry("Memcheck:Lake", "fun:a"), "file:3: expected a kind"), (entry("Memcheck:Leak"), "file:4: expected a frame"),
    (entry("Memcheck:Leak", "match-leak-kinds: some"), "file:4: expected definite"),
    ("{\n name\n Memcheck:Leak\n fun:a", "file:4: expected '}', but the file ends"),
    ("\x7fELF\2\1\0\0", "not plain text"),
])
def test_a_bad_line_is_named(text, message, tmp_path):
    result = suppressed_by(text, tmp_path, "echo", "ran")
    assert (result.status, result.stdout) == (125, "") and message in result.stderr


@pytest.mark.parametrize("source, case", [
    ("leaks.c", "list_and_cycle"), ("leaks.c", "formatted"), ("bugs.c", "several_errors"),
    ("bugs.c", "overflow_into_slack"), ("operators.cc", "dangling_reference"), ("operators.cc", "array_then_delete"),
])
def test_generated_suppressions_silence_the_rerun(source, case, tmp_path):
    first = run(build(source), case, options=["--keep-going", "--gen-suppressions", tmp_path / "made"])
    second = suppressed_by((tmp_path / "made").read_text(), tmp_path, build(source), case)
    assert (second.status, second.stdout, second.json["findings"]) == (0, "done\n", [])
    assert second.json["summary"]["suppressed"] == len(first.json["findings"]) > 0


@pytest.mark.parametrize("source, case", [
    ("leaks.c", "list_and_cycle"), ("leaks.c", "formatted"), ("bugs.c", "double_free"), ("bugs.c", "freed_read"),
    ("operators.cc", "array_then_delete"), ("leaks.c", "by_many_functions"), ("leaks.c", "in_a_thread_that_ended"),
])
def test_valgrinds_own_suppressions_are_understood(source, case, tmp_path):
    program = build(source, "-gdwarf-4")
    log = execute(["valgrind", "-q", "--leak-check=full", "--gen-suppressions=all", program, case]).stderr
    result = suppressed_by(log, tmp_path, program, case)
    assert (result.status, result.json["findings"]) == (0, []), log
    assert result.json["summary"]["suppressed"] > 0


def test_a_replaced_function_hides_libcs_frames():
    stack = run(build("leaks.c"), "formatted").leaks[0]["stacks"]["allocated"]
    assert functions(stack)[:3] == ["malloc", "asprintf", "formatted"]


def test_where_ptrace_is_forbidden():
    result = run(build("crashes.c"), "leak_where_ptrace_is_fatal").assert_clean()
    assert [(leak["each"], leak["blocks"] >= 9) for leak in result.leaks] == [(1234, True)]
