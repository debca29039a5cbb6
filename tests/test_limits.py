"""Running out of memory."""
import os

import pytest

from harness import build, line_in, marked_line, run


@pytest.mark.parametrize("options, output", [
    ("--max-heap 10.5M", "10 Cannot allocate memory"), ("--max-heap=100%", "20 all"),
    ("--max-request 1023k", "0 Cannot allocate memory"), ("--max-request 1M", "20 all"),
    ("--fail-alloc 9", "2 Cannot allocate memory"), ("--on-oom abort", "20 all"),
])
def test_a_refused_allocation_returns_null(options, output, mode):
    result = run(build("leaks.c"), "hoard", 20, options=options.split(), mode=mode).assert_clean()
    assert result.stdout == f"{output}\ndone\n"


def test_a_share_of_memory():
    got = int(run(build("leaks.c"), "hoard", 1000, options=["--max-heap=1%"]).stdout.split()[0])
    assert 0 < got <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 100 / 2 ** 20


@pytest.mark.parametrize("option", ["--max-heap", "--max-request"])
def test_a_growing_block_meets_the_limit_exactly(option):
    assert run(build("leaks.c"), "grow_until_refused", options=[option, "2000000"]).stdout == "2000000\ndone\n"


def test_an_abort_names_the_failing_stack_and_the_holders(mode):
    result = run(build("leaks.c"), "hoard", 20, options=["--max-heap=10.5M", "--on-oom=abort", "--keep-going"],
                 mode=mode)
    line = marked_line("leaks.c", "hoard", "hoarded")
    assert (result.status, result.finding["kind"], result.finding["length"]) == (99, "out-of-memory", 1 << 20)
    assert line_in(result.finding["stacks"]["access"], "leaks.c") == line
    assert [(leak["bytes"], leak["blocks"]) for leak in result.leaks] == [(10 << 20, 10), (48, 3), (21, 3)]
    assert line_in(result.leaks[0]["stacks"]["allocated"], "leaks.c") == line
    assert "10,485,760 bytes in 10 blocks of 1048576 in use" in result.stderr


def test_a_failed_new_throws_or_returns_null():
    outputs = {run(build("operators.cc"), "count_failures", options=["--fail-alloc", number]).assert_clean().stdout
               for number in (8, 9)}
    assert outputs == {"1 0\ndone\n", "0 1\ndone\n"}
