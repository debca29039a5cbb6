"""Stacks, names and the text of reports."""
import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from harness import INQUEST, PROGRAMS, build, execute, functions, marked_line, run, run_bare

AWKWARD = ["leaf", "inlined", "with_alloca", "realigned", "with_huge_frame", "compare"]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("gcc", ("-O0", "-fno-omit-frame-pointer")), ("gcc", ("-gdwarf-4", "-no-pie")), ("gcc", ("-flto",)),
    ("gcc", ("-gz",)), ("gcc", ("-gsplit-dwarf",)), ("clang", ()), ("clang", ("-gdwarf-4",)),
])
def test_whole_stacks(compiler, flags):
    finding = run(build("stacks.c", *flags, compiler=compiler), "awkward_frames", mode="sanitized").finding
    for role, first in (("allocated", "malloc"), ("freed", "free"), ("access", "free")):
        stack = finding["stacks"][role]
        assert functions(stack)[:7] == [first, *AWKWARD]
        assert [frame.get("inlined", False) for frame in stack[1:4]] == [False, True, False]
        assert all(frame["file"] == str(PROGRAMS / "stacks.c") for frame in stack[1:7])
        assert "awkward_frames" in functions(stack) and functions(stack)[-1] == "_start"
        assert finding["stack_ends"][role] == "whole"


def test_gdb_sees_the_same_stack():
    program = build("stacks.c")
    trace = execute(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "break leaf", "-ex", "run",
                     "-ex", "bt", "--args", program, "awkward_frames"]).stdout
    theirs = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) .*programs/\w+\.[ch]:(\d+)$", trace, re.M)
    stack = run(program, "awkward_frames").finding["stacks"]["allocated"]
    ours = [(frame["function"], str(frame["line"])) for frame in stack if "programs/" in frame.get("file", "")]
    assert len(ours) == 8 and ours[1:] == theirs[1:]


def test_llvm_symbolizer_gives_the_same_lines():
    program = build("operators.cc")
    finding = run(program, "dangling_reference").finding
    frames = [frame for frame in finding["stacks"]["freed"] if frame.get("module") == str(program) and "line" in frame]
    addresses = [hex(int(frame["offset"], 16) - 1) for frame in frames if not frame.get("inlined")]
    answers = json.loads(execute(["llvm-symbolizer", "--output-style=JSON", "-e", program, *addresses]).stdout)
    theirs = [(symbol["FileName"], symbol["Line"]) for answer in answers for symbol in answer["Symbol"]]
    assert len(frames) > 4 and [(frame["file"], frame["line"]) for frame in frames] == theirs
    assert functions(finding["stacks"]["access"])[0] == "shop::Cart<long>::total(long const*, int)"
    assert functions(finding["stacks"]["freed"])[0] == "operator delete"


def test_a_stack_through_a_signal_handler():
    stack = run(build("stacks.c"), "through_a_signal").finding["stacks"]["allocated"]
    assert functions(stack)[:3] == ["malloc", "leaf", "handler"]
    assert (stack[4]["function"], stack[4]["line"]) == ("through_a_signal",
                                                        marked_line("stacks.c", "through_a_signal", "interrupted"))
    assert not any("libinquest" in frame.get("module", "") for frame in stack)


def test_a_stack_through_generated_code():
    first, second = (run(build("stacks.c"), "through_generated_code").finding for _ in range(2))
    assert functions(first["stacks"]["allocated"])[:5] == ["malloc", "leaf", None, "through_generated_code", "main"]
    assert first["block"]["site"] == second["block"]["site"]


def test_code_without_unwind_tables_cuts_the_stack():
    result = run(build("stacks.c", "-fno-asynchronous-unwind-tables"), "deep")
    assert functions(result.finding["stacks"]["allocated"]) == ["malloc", "leaf"]
    assert "its callers are unknown" in result.stderr


@pytest.mark.parametrize("path", ["0000", "7777", "1234", "7001", "0070"])
def test_similar_stacks_are_told_apart(path):
    stack = run(build("stacks.c"), "one_of_many_similar", "1" + path).finding["stacks"]["allocated"]
    assert functions(stack)[1:7] == [*(f"step{digit}" for digit in path), "step0", "one_of_many_similar"]


@pytest.mark.parametrize("options, count, end", [
    ([], 32, "too-deep"), (["--frames", "2"], 2, "too-deep"), (["--frames=100"], 100, "too-deep"),
])
def test_frames_option(options, count, end):
    finding = run(build("stacks.c"), "deep", options=options).finding
    assert (len(finding["stacks"]["allocated"]), finding["stack_ends"]["allocated"]) == (count, end)
    assert finding["block"]["site"] == run(build("stacks.c"), "deep").finding["block"]["site"]


def test_the_text_of_a_report():
    result = run(build("bugs.c"), "freed_read")
    access, freed, allocated = (marked_line("bugs.c", "freed_read", mark) for mark in ("access", "freed", "allocated"))
    assert re.fullmatch(
        r"inquest: use-after-free: read of 0x\w+, 24 bytes into a freed 64-byte block   \[bugs, pid (\d+)\]\n\n"
        rf'read by thread \1 "bugs":\n  #0 freed_read +bugs.c:{access} +\(void\)PEEK\(block, 24\);.*\n  #1 main .*\n'
        rf'freed by thread \1 "bugs":\n  #0 free\n  #1 freed_read +bugs.c:{freed} .*\n  #2 main .*\n'
        rf'allocated by thread \1 "bugs":\n  #0 malloc\n  #1 freed_read +bugs.c:{allocated} .*\n  #2 main .*\n\n'
        r"next: .*\n\ninquest: 1 heap error found in 1 block \(1 paged\)\n", result.stderr), result.stderr


def test_thread_names():
    threads = run(build("bugs.c"), "three_threads", "maker").finding["threads"]
    assert {role: thread["name"] for role, thread in threads.items()} == \
        {"access": "bugs", "freed": "reaper", "allocated": "maker"}
    assert len({thread["tid"] for thread in threads.values()}) == 3


def test_text_from_the_target_stays_text(tmp_path):
    name = os.fsdecode(b'a\x1b[2J"\\\n\xff')
    program = shutil.copy2(build("bugs.c"), tmp_path / name)
    result = run(program, "three_threads", name, mode="sanitized")
    assert result.finding["threads"]["allocated"]["name"] == 'a\x1b[2J"\\\n\ufffd'
    assert result.finding["stacks"]["access"][0]["function"] == "three_threads"
    for text in (result.stderr, run_bare(program, "three_threads", name).stderr):
        assert "\x1b" not in text and 'a\\x1b[2J"\\\\x0a\\xff' in text


@pytest.fixture
def stripped(tmp_path):
    program, debug = tmp_path / "bugs", tmp_path / "elsewhere" / "any-name"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", build("bugs.c"), debug], check=True)
    subprocess.run(["strip", build("bugs.c"), "-o", program], check=True)
    return program, debug


def test_without_symbols(stripped):
    result = run(stripped[0], "freed_read")
    frame = result.finding["stacks"]["access"][0]
    assert set(frame) == {"module", "offset"}
    assert f"bugs+{frame['offset']}" in result.stderr
    assert re.search(r"note: .*bugs has no symbols \(build ID \w+\).*--symbols", result.stderr)
    line = execute(["addr2line", "-e", build("bugs.c"), frame["offset"]]).stdout
    assert f"bugs.c:{marked_line('bugs.c', 'freed_read', 'access')}" in line


@pytest.mark.parametrize("way", ["folder", "link"])
def test_separate_debug_file(stripped, way):
    program, debug = stripped
    if way == "link":
        debug = debug.rename(program.with_suffix(".debug"))
        subprocess.run(["objcopy", f"--add-gnu-debuglink={debug}", program], check=True)
    result = run(program, "freed_read", options=["--symbols", debug.parent] if way == "folder" else [])
    assert result.finding["stacks"]["access"][0]["line"] == marked_line("bugs.c", "freed_read", "access")


def test_a_debug_file_of_another_build_is_not_used(stripped):
    program, debug = stripped
    shutil.copy(build("bugs.c", "-O1"), debug)
    finding = run(program, "freed_read", options=["--symbols", debug.parent]).finding
    assert "function" not in finding["stacks"]["access"][0]


def test_a_source_file_that_changed_is_not_quoted(tmp_path):
    source = tmp_path / "bug.c"
    source.write_bytes(b"#include <stdlib.h>\r\nint main(void) {\r\n\tchar *p = malloc(1); free(p); free(p);\r\n}\r\n")
    subprocess.run(["gcc", "-g", "-w", source, "-o", tmp_path / "bug"], check=True)
    assert run(tmp_path / "bug").finding["stacks"]["access"][1]["source"] == "char *p = malloc(1); free(p); free(p);"
    os.utime(source, (2 ** 32, 2 ** 32))
    result = run(tmp_path / "bug")
    assert "source" not in result.finding["stacks"]["access"][1] and "is newer than the program" in result.stderr


def test_the_programs_line_is_quoted_though_the_runtime_has_sources(tmp_path):
    (tmp_path / "runtime.c").write_text("#include <stdlib.h>\nvoid drop(void *p) { free(p); }\n")
    (tmp_path / "bug.c").write_text("#include <stdlib.h>\nvoid drop(void *);\n"
                                    "int main(void) { void *p = malloc(1); drop(p); drop(p); }\n")
    library = tmp_path / "libstdc++.so.0"
    subprocess.run(["gcc", "-g", "-shared", "-fPIC", tmp_path / "runtime.c", "-o", library], check=True)
    subprocess.run(["gcc", "-g", tmp_path / "bug.c", library, "-o", tmp_path / "bug"], check=True)
    frames = run(tmp_path / "bug").finding["stacks"]["access"]
    assert [(frame["function"], "source" in frame) for frame in frames[1:3]] == [("drop", False), ("main", True)]


@pytest.mark.parametrize("environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"NO_COLOR": ""}, True)])
def test_colour_on_a_terminal(environment, coloured):
    controller, terminal = pty.openpty()
    subprocess.run([INQUEST, "run", build("bugs.c"), "freed_read"], stderr=terminal,
                   env={"TERM": "xterm", **environment})
    text = os.read(controller, 4096)
    assert b"use-after-free" in text and (b"\x1b[" in text) == coloured


def test_the_bare_agent_prints_a_raw_report(tmp_path):
    program = build("bugs.c")
    result = run_bare(program, "freed_read", options=f"--guard=all --out '{tmp_path}/a b'")
    assert result.returncode == 99
    assert "use-after-free: read of" in result.stderr and re.search(rf"\[0\] {program} \{{\w{{40}}\}}", result.stderr)
    offset = re.search(r"#00 \[0\] (0x\w+) \(pc\)", result.stderr)[1]
    assert f":{marked_line('bugs.c', 'freed_read', 'access')}" in execute(["addr2line", "-e", program, offset]).stdout
    record, = (tmp_path / "a b").iterdir()
    assert json.loads(record.read_text())["kind"] == "use-after-free"


def test_the_bare_agent_counts_and_sets_the_status():
    result = run_bare(build("bugs.c"), "several_errors", options="--keep-going --error-exitcode 7")
    assert (result.returncode, result.stdout) == (7, "done\n")
    assert re.search(r"the double-free of site \w+ happened 3 times", result.stderr)


@pytest.mark.parametrize("options, words", [
    ("--json x", "--json needs the launcher"), ("--focus parse_*", "by function name"), ("--gaurd=all", "--gaurd"),
    ("--log 'x", "not closed"),
])
def test_the_bare_agent_refuses_by_name(options, words):
    result = run_bare("true", options=options)
    assert result.returncode == 125 and words in result.stderr
