"""The rules of docs/architecture.md, and the unit tests."""
import re

import pytest

from harness import AGENT, ROOT, execute


def test_includes_follow_the_declared_uses():
    declared = re.findall(r"^inquest_folder\((\w+)(?: USES ([a-z ]+))?", (ROOT / "CMakeLists.txt").read_text(), re.M)
    uses = {name: {name, *used.split()} for name, used in declared}
    uses["cli"] = set(uses)
    uses["agent"] = {"agent", "census", "mark", "unwind", "layout", "base"}
    sources = list((ROOT / "src").glob("*/**/*.[ch]"))
    assert len(sources) > 50
    for path in sources:
        folder = path.relative_to(ROOT / "src").parts[0]
        assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= uses[folder], path


def test_the_agent_needs_only_glibc():
    needed = re.findall(r"NEEDED +(\S+)", execute(["objdump", "-p", AGENT]).stdout)
    assert "libc.so.6" in needed and set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_the_agent_exports_only_what_it_replaces():
    def exports(library):
        return set(re.findall(r" [TWi] (\w+)", execute(["nm", "-D", library]).stdout))

    theirs = set().union(*(exports(execute(["gcc", f"-print-file-name={name}"]).stdout.strip())
                           for name in ("libc.so.6", "libstdc++.so.6")))
    newer_glibc = re.compile(r"(__)?(str|wcs)lc(py|at)(_chk)?|__isoc23_\w+|free_(aligned_)?sized")
    assert len(exports(AGENT)) > 200
    assert [name for name in exports(AGENT) - theirs - {"inquest_pool", "inquest_crash_configure"}
            if not newer_glibc.fullmatch(name)] == []


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c")))
def test_unit(name):
    result = execute([ROOT / "build" / "sanitize" / name], cwd=ROOT / "tests")
    assert result.returncode == 0 and "PASSED" in result.stderr, result.stdout + result.stderr
