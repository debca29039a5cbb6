"""The agent and the command, as they were built here, on the newest glibc that scripts/other-glibcs.sh has unpacked."""
import shutil
import subprocess

import pytest

from harness import AGENT, INQUEST, build, cases_of, line_in, marked_line, run
from holder import by_command, holder, leaks
from malloced import OTHER_GLIBCS, glibc_version


@pytest.fixture(scope="module")
def glibc():
    assert OTHER_GLIBCS, "run scripts/other-glibcs.sh"
    return max(OTHER_GLIBCS.values(), key=glibc_version)


@pytest.fixture(scope="module")
def inquest(glibc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("newer")
    for path in [INQUEST, *AGENT.parent.glob("libinquest*.so")]:
        shutil.copy(path, folder)
    subprocess.run(["patchelf", "--set-interpreter", glibc / "ld-linux-x86-64.so.2", "--force-rpath", "--set-rpath",
                    glibc, folder / "inquest"], check=True)
    return folder / "inquest"


def built_for(glibc, source):
    return build(source, f"-Wl,--dynamic-linker={glibc}/ld-linux-x86-64.so.2,-rpath,{glibc},--disable-new-dtags")


@pytest.mark.parametrize("mode", ["auto", "packed"])
@pytest.mark.parametrize("case, kind", [("freed_in_libc", "use-after-free"), ("double_free", "double-free"),
                                        ("pointer_from_freed", "use-after-free")])
def test_a_bug_is_found(glibc, inquest, case, kind, mode):
    finding = run(built_for(glibc, "bugs.c"), case, inquest=inquest, mode=mode).finding
    assert (finding["kind"], finding["stack_ends"]["access"]) == (kind, "whole")
    assert line_in(finding["stacks"]["access"], "bugs.c") == marked_line("bugs.c", case, "access")


@pytest.mark.parametrize("case", [case for case in cases_of("leaks.c") if case.startswith("held_")])
def test_what_is_held_is_no_leak(glibc, inquest, case):
    plugin = build("plugin.c", "-shared", "-fPIC", "-DPLUGIN=first_plugin", name="libplugin.so")
    assert run(built_for(glibc, "leaks.c"), case, plugin, inquest=inquest).assert_clean().leaks == []


@pytest.mark.parametrize("source, case", [(source, case) for source in ("locking.c", "descriptors.c")
                                          for case in cases_of(source) if case.startswith("fine")])
def test_the_checks_raise_no_false_alarm(glibc, inquest, source, case):
    run(built_for(glibc, source), case, inquest=inquest, options=["--check=all"]).assert_clean()


def test_a_crash_is_reported(glibc, inquest):
    finding = run(built_for(glibc, "crashes.c"), "null_write", inquest=inquest, verb="catch").finding
    assert line_in(finding["all_threads"][0]["frames"], "crashes.c") == marked_line("crashes.c", None, "faults")


def test_a_running_process_is_read(glibc, inquest):
    with holder(program=built_for(glibc, "holder.c"), prefix=(inquest, "run")) as server:
        server.tell("hoard", 100, 64)
        assert by_command(leaks(server.pid))["hoard"] == (6400, 100)
        assert f"{glibc}/libc.so.6" in open(f"/proc/{server.pid}/maps").read()
