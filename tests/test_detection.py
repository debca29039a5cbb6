"""Each kind of error, in each placement, with the lines that the report must name."""
import re
import shlex
import shutil

import pytest

from harness import build, execute, functions, line_in, marked_line, run

# case: kind, block size, offset, how it is noticed in a paged block, and in a packed one (None: it cannot be).
BUGS = {
    "overflow_write": ("heap-overflow", 32, 32, "instruction", "free"),
    "overflow_read": ("heap-overflow", 32, 32, "instruction", None),
    "overflow_into_slack": ("heap-overflow", 13, 13, "free", "free"),
    "overflow_never_freed": ("heap-overflow", 100, 100, "exit", "exit"),
    "overflow_then_underscore_exit": ("heap-overflow", 100, 100, "exit", "exit"),
    "overflow_then_exec": ("heap-overflow", 100, 100, "exit", "exit"),
    "overflow_in_child_then_exec": ("heap-overflow", 100, 100, "exit", "exit"),
    "overflow_of_empty_block": ("heap-overflow", 0, 0, "instruction", "free"),
    "overflow_of_aligned_block": ("heap-overflow", 512, 512, "instruction", "free"),
    "overflow_of_large_block": ("heap-overflow", 3 << 20, 3 << 20, "instruction", "free"),
    "overflow_through_neighbours": ("heap-overflow", 48, 48, "instruction", "free"),
    "overflow_of_grown_block": ("heap-overflow", 20000, 20000, "free", "free"),
    "underflow_write": ("heap-underflow", 32, -1, "free", "free"),
    "underflow_never_freed": ("heap-underflow", 32, -3, "exit", "exit"),
    "underflow_in_libc": ("heap-underflow", 40, -12, "call", "call"),
    "freed_read": ("use-after-free", 64, 24, "instruction", None),
    "freed_write": ("use-after-free", 64, 24, "instruction", "exit"),
    "freed_large_write": ("use-after-free", 64 << 20, 5000, "instruction", "exit"),
    "freed_write_then_reuse": ("use-after-free", 200, 100, "instruction", "reuse"),
    "stale_after_realloc": ("use-after-free", 64, 8, "instruction", "exit"),
    "freed_in_libc": ("use-after-free", 9, 2, "call", "call"),
    "pointer_from_freed": ("use-after-free", 264, 0, "instruction", "poison"),
    "call_from_freed": ("use-after-free", 264, 8, "instruction", "poison"),
    "free_of_pointer_from_freed": ("use-after-free", 264, 0, "instruction", "poison"),
    "string_from_freed": ("use-after-free", 264, 0, "instruction", "poison"),
    "double_free": ("double-free", 24, 0, "call", "call"),
    "realloc_of_freed": ("double-free", 24, 0, "call", "call"),
    "free_interior": ("invalid-free", 64, 16, "call", "call"),
}
MISMATCHES = {
    "new_then_free": ("new", "malloc"),
    "malloc_then_delete": ("malloc", "new"),
    "array_then_delete": ("new[]", "new"),
    "new_then_array_delete": ("new", "new[]"),
    "counted_array_then_delete": ("new[]", "new"),
    "new_then_realloc": ("new", "malloc"),
    "wrong_sized_delete": ("new", "new"),
}


def assert_lines(finding, source, case, **marks):
    for role, mark in marks.items():
        assert line_in(finding["stacks"][role], source) == marked_line(source, case, mark), role


def assert_stops_at_instruction(result, case):
    assert (result.status, result.finding["noticed"], result.stdout) == (99, "instruction", "")
    assert result.finding["stacks"]["access"][0]["line"] == marked_line("bugs.c", case, "access")


@pytest.mark.parametrize("case", BUGS)
def test_bug(case, mode):
    kind, size, offset, paged, packed = BUGS[case]
    noticed = packed if mode.endswith("packed") else paged
    result = run(build("bugs.c"), case, mode=mode)
    if noticed is None:
        result.assert_clean()
        return
    finding = result.finding
    assert (result.status, finding["kind"], finding["noticed"]) == (99, kind, noticed)
    assert (finding["block"]["size"], finding["block"].get("offset")) == (size, None if noticed == "poison" else offset)
    assert_lines(finding, "bugs.c", case, allocated="allocated")
    if kind in ("use-after-free", "double-free"):
        assert_lines(finding, "bugs.c", case, freed="freed")
    if noticed in ("instruction", "call", "poison", "free"):
        assert_lines(finding, "bugs.c", case, access="noticed" if noticed == "free" else "access")
    if noticed != "exit":
        assert result.stdout == ""


def test_an_error_at_exit_costs_no_buffered_output():
    assert run(build("bugs.c"), "overflow_never_freed").stdout == "done\n"


@pytest.mark.parametrize("case, area", [("free_stack", "stack"), ("free_static", "static")])
def test_free_of_other_memory(case, area):
    finding = run(build("bugs.c"), case).finding
    assert (finding["kind"], finding["area"], "block" in finding) == ("invalid-free", area, False)
    assert_lines(finding, "bugs.c", case, access="access")


@pytest.mark.parametrize("method", ["auto", "mprotect"])
@pytest.mark.parametrize("case, options, access", [
    ("underflow_read", ["--underrun"], "read"),
    ("underflow_write", ["--underrun"], "write"),
    ("overflow_into_slack", ["--align", "1"], "write"),
    ("overflow_write", ["--guard=all", "--quarantine=0"], "write"),
])
def test_options_that_move_the_guard(case, options, access, method):
    result = run(build("bugs.c"), case, options=[*options, "--guard-method", method])
    assert_stops_at_instruction(result, case)
    assert result.finding["access"] == access


def test_a_kernel_without_guard_regions_gets_mprotect():
    assert_stops_at_instruction(run(build("bugs.c"), "freed_read", prefix=[build("old_kernel.c")]), "freed_read")


def test_without_quarantine_a_paged_block_is_poisoned():
    finding = run(build("bugs.c"), "freed_write", options=["--guard=all", "--quarantine=0"]).finding
    assert (finding["kind"], finding["block"]["offset"]) == ("use-after-free", 24)
    assert "--quarantine" in finding["rerun"]


def test_memory_of_no_known_block():
    finding = run(build("bugs.c"), "long_gone_large_block", options=["--quarantine=0"]).finding
    assert (finding["kind"], "block" in finding) == ("invalid-access", False)
    assert_lines(finding, "bugs.c", "long_gone_large_block", access="access")


def test_bug_at_a_hot_site_and_the_printed_focus():
    command = [build("bugs.c"), "hot_site", "2000000"]
    first = run(*command)
    assert (first.finding["kind"], first.finding["block"]["placement"]) == ("heap-overflow", "packed")
    printed = re.search(r"next: rerun with (.*) to stop.*name the site as (.*)", first.stderr)
    assert_stops_at_instruction(run(*command, options=shlex.split(printed[1])), "hot_site")

    rebuilt = [build("bugs.c", "-O1"), "hot_site", "30000"]
    assert shlex.split(printed[2]) == ["--focus", "make_record"]
    assert_stops_at_instruction(run(*rebuilt, options=["--focus", "make_*", "--align=1"]), "hot_site")
    assert "--focus matched no allocation" in run(*rebuilt, options=shlex.split(printed[1])).stderr


@pytest.mark.parametrize("case", ["underflow_write", "freed_write", "pointer_from_freed", "overflow_of_grown_block"])
def test_the_printed_options_stop_the_rerun(case):
    rerun = run(build("bugs.c"), case, mode="packed").finding["rerun"]
    assert_stops_at_instruction(run(build("bugs.c"), case, mode="packed", options=rerun.split()), case)


def test_a_new_site_is_paged_however_late():
    assert_stops_at_instruction(run(build("bugs.c"), "new_site_late"), "new_site_late")


def test_a_rerun_pages_the_same_blocks():
    first, second = (run(build("bugs.c"), "hot_site", "500000").json["summary"] for _ in range(2))
    assert first == second
    assert 2000 < first["paged_blocks"] < 3000


def test_a_crash_reveals_earlier_damage():
    result = run(build("bugs.c"), "overflow_then_crash")
    damage, crash = result.findings
    assert (result.status, damage["kind"], damage["noticed"]) == (99, "heap-overflow", "crash")
    assert (crash["kind"], crash["signal"], crash["address"]) == ("crash", "SIGSEGV", "0x0")
    assert_lines(crash, "bugs.c", "overflow_then_crash", access="access")


def test_an_uninitialized_pointer_is_not_called_dangling():
    result = run(build("bugs.c"), "uninitialized_pointer", mode="packed")
    assert (result.status, result.finding["kind"]) == (139, "crash")


def test_keep_going_reports_each_error_once_with_a_count(mode):
    result = run(build("bugs.c"), "several_errors", options=["--keep-going"], mode=mode)
    found = [(finding["kind"], finding["block"]["size"], finding["count"]) for finding in result.findings]
    expected = [("double-free", 64, 3), ("heap-overflow", 32, 1), ("heap-overflow", 48, 1)]
    reads = [] if mode.endswith("packed") else [("heap-overflow", 32, 1), ("use-after-free", 64, 5)]
    assert sorted(found) == sorted(expected + reads)
    assert (result.status, result.stdout) == (99, "done\n")
    assert "3 times: double-free at bugs.c:" in result.stderr


@pytest.mark.parametrize("placement", ["auto", "packed"])
@pytest.mark.parametrize("case", MISMATCHES)
def test_mismatch(case, placement):
    result = run(build("operators.cc"), case, mode=placement)
    finding = result.finding
    assert (finding["kind"], finding["block"]["family"], finding["released_as"]) == (
        "mismatched-free", *MISMATCHES[case])
    assert_lines(finding, "operators.cc", case, allocated="allocated", access="access")
    assert (result.status, result.stdout) == (99, "done\n")


def test_a_mismatch_is_reported_once():
    assert run(build("operators.cc"), "mismatch_in_a_loop").finding["count"] == 1000


def test_libc_calls_that_fit(mode):
    run(build("libc_ranges.c"), "fit", mode=mode).assert_clean()


@pytest.mark.parametrize("options", [[], ["--align=1"], ["--underrun"]])
def test_libc_calls_one_byte_over(mode, options):
    result = run(build("libc_ranges.c"), "over", mode=mode, options=options)
    found = []
    for finding in result.findings:
        stack = finding["stacks"]["access"]
        assert (finding["kind"], finding["block"]["offset"]) == ("heap-overflow", finding["block"]["size"]), stack
        found.append(f"{stack[1].get('line')} {functions(stack)[0]} {finding['access']} {finding['block']['size']}")
    assert found == result.stdout.splitlines()
    assert len(found) > 100


@pytest.mark.parametrize("case, words", [
    ("overflow_write", "Invalid write"), ("freed_read", "Invalid read"), ("double_free", "Invalid free"),
    ("stale_after_realloc", "Invalid write"),
])
def test_valgrind_names_the_same_lines(case, words):
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    program = build("bugs.c", "-gdwarf-4")
    report = execute(["valgrind", "-q", program, case]).stderr
    ours = run(program, case).finding["stacks"]
    assert words in report
    theirs = [int(line) for line in re.findall(rf"{case} \(bugs.c:(\d+)\)", report)]
    assert theirs == [line_in(ours[role], "bugs.c") for role in ("access", "freed", "allocated") if role in ours]
