"""Correct programs run unchanged, and checking stays on in awkward places."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import AGENT, INQUEST, build, cases_of, execute, functions, run

CONTRACTS = [case for case in cases_of("contracts.c")
             if case not in ("a_million_live_blocks", "shifting_sizes", "idle_threads_hoard_little",
                             "show_new_block")]
HOSTILE = [case for case in cases_of("hostile.c") if case != "dropped_privileges"]


def plugin(name="first_plugin", *flags, file="libplugin.so"):
    return build("plugin.c", "-shared", "-fPIC", f"-DPLUGIN={name}", *flags, name=file)


def assert_runs_as_natively(*command, **more):
    native = execute(command)
    assert native.returncode == 0, native.stdout
    assert run(*command, **more).assert_clean().stdout == native.stdout


@pytest.mark.parametrize("case", CONTRACTS)
def test_allocator_contract(case, mode):
    assert_runs_as_natively(build("contracts.c"), case, mode=mode)


@pytest.mark.parametrize("options", [
    "--quarantine=0", "--quarantine=0 --guard=all", "--quarantine=0 --guard=off", "--quarantine=10k --guard=all",
    "--quarantine=0 --guard=all --guard-method=mprotect", "--underrun --guard=all", "--align=64 --guard=all",
    "--fill=0xa5", "--frames=1", "--frames=256",
])
def test_random_operations_under_options(options):
    assert_runs_as_natively(build("contracts.c"), "random_operations", options=options.split())


@pytest.mark.parametrize("placement", ["auto", "mprotect"])
def test_a_million_live_blocks(placement):
    result = run(build("contracts.c"), "a_million_live_blocks", mode=placement).assert_clean()
    assert result.json["summary"]["blocks"] > 1000000
    if placement == "mprotect" and int(Path("/proc/sys/vm/max_map_count").read_text()) < 5000000:
        assert result.json["summary"]["guards_refused"] > 0
        assert "guards ran out" in result.stderr


@pytest.mark.parametrize("case", ["shifting_sizes", "idle_threads_hoard_little"])
def test_free_memory_is_shared(case):
    run(build("contracts.c"), case, mode="packed").assert_clean()


def test_fill(mode):
    assert run(build("contracts.c"), "show_new_block", options=["--fill=0xa5"], mode=mode).stdout == "165 165 0\ndone\n"


def test_operator_contracts(mode):
    assert_runs_as_natively(build("operators.cc"), "contracts", mode=mode)


def test_a_program_keeps_its_own_operator_new():
    assert_runs_as_natively(build("operators.cc", "-DOWN_OPERATORS"), "own_operators")


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_program_is_unharmed(case, mode):
    run(build("hostile.c"), case, mode=mode).assert_clean()


@pytest.mark.parametrize("placement", ["all", "packed"])
@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_program_is_still_checked(case, placement):
    result = run(build("hostile.c"), case, "bug", mode=placement)
    assert (result.status, result.finding["kind"]) == (99, "use-after-free")
    for role in ("access", "freed", "allocated"):
        assert "maybe_bug" in functions(result.finding["stacks"][role])[:2]
        # The loader's entry point has no unwind information.
        assert result.finding["stack_ends"][role] == ("cut" if case == "allocation_before_constructors" else "whole")


@pytest.mark.needs_root
def test_dropped_privileges():
    with tempfile.TemporaryDirectory() as folder:  # where any user can load them
        os.chmod(folder, 0o755)
        inquest, _, program = (shutil.copy(path, folder) for path in (INQUEST, AGENT, build("hostile.c")))
        run(program, "dropped_privileges", inquest=inquest).assert_clean()
        result = run(program, "dropped_privileges", "bug", inquest=inquest)
        assert functions(result.finding["stacks"]["access"])[0] == "maybe_bug"


def test_dlopen_storm(mode):
    assert_runs_as_natively(build("loading.cc"), "storm", plugin(), plugin("other_plugin"), mode=mode)


def test_deep_binding():
    assert_runs_as_natively(build("loading.cc"), "deep_binding", plugin())
    finding = run(build("loading.cc"), "deep_binding", plugin(), "bug").finding
    assert functions(finding["stacks"]["allocated"])[:2] == ["malloc", "first_plugin"]


@pytest.mark.parametrize("flags, deep", [
    ((), ["deep"]), (("-static-libstdc++", "-Wl,--exclude-libs,ALL", "-s"), []),
])
def test_a_librarys_private_operators_are_no_mismatch(flags, deep):
    library = build("cxx_plugin.cc", "-shared", "-fPIC", *flags)
    assert_runs_as_natively(build("loading.cc"), "objects_across_libraries", library, *deep)


def test_the_loader_sees_the_original_caller(tmp_path):
    (tmp_path / "inner").mkdir()
    shutil.copy(plugin("other_plugin"), tmp_path / "inner" / "libinner.so")
    outer = shutil.copy(plugin("first_plugin", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/inner"), tmp_path)
    assert_runs_as_natively(build("loading.cc"), "runpath_of_the_caller", outer)


@pytest.mark.parametrize("index, name", [(0, "first_plugin"), (1, "other_plugin"), (2, "first_plugin")])
def test_frames_of_an_unloaded_library(index, name, tmp_path):
    for function in ("first_plugin", "other_plugin"):
        shutil.copy(plugin(function), tmp_path / function)
    result = run(build("loading.cc"), "block_of_unloaded_library", "./first_plugin", "./other_plugin", index,
                 cwd=tmp_path)
    frame = result.finding["stacks"]["allocated"][1]
    assert (frame["function"], frame["unloaded"], frame["module"]) == (name, True, str(tmp_path / name))


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_replaced_library_gives_no_names(flags, tmp_path):
    loaded = shutil.copy2(plugin("first_plugin", *flags), tmp_path / "loaded.so")
    other = shutil.copy2(plugin("other_plugin", *flags), tmp_path / "other.so")
    result = run(build("loading.cc"), "library_replaced_on_disk", loaded, other)
    assert "function" not in result.finding["stacks"]["allocated"][1]
    assert ("loaded.so is not used because its time" if flags else "loaded.so has changed since") in result.stderr


def test_another_preloaded_library():
    environment = {"LD_PRELOAD": str(build("interposer.c", "-shared", "-fPIC"))}
    assert run(build("hostile.c"), "allocation_inside_dlsym", env=environment).assert_clean().stdout == \
        "interposed\ndone\n"
    assert run(build("bugs.c"), "freed_read", env=environment).finding["kind"] == "use-after-free"


@pytest.mark.parametrize("flags", [
    ("-ljemalloc",), ("-ljemalloc", "-Wl,-z,now"), ("-DTCMALLOC", "-l:libtcmalloc_minimal.so.4"),
])
def test_shared_allocators(flags):
    program = build("allocators.c", *flags)
    assert_runs_as_natively(program, "entry_points")
    finding = run(program, "entry_points", "bug").finding
    assert (finding["kind"], finding["block"]["size"]) == ("heap-overflow", 100)


UNCHECKABLE = {
    "static": lambda: [build("bugs.c", "-static"), "freed_read"],
    "sanitizer": lambda: [build("contracts.c", "-fsanitize=address"), "errno_is_kept"],
    "own-malloc": lambda: [build("own_malloc.c")],
}


@pytest.mark.parametrize("as_child", [False, True])
@pytest.mark.parametrize("reason", UNCHECKABLE)
def test_a_program_that_cannot_be_checked(reason, as_child):
    command = UNCHECKABLE[reason]()
    result = run(*(["sh", "-c", '"$@"; true', "sh"] if as_child else []), *command)
    assert [(entry["program"], entry["reason"]) for entry in result.json["unchecked"]] == [(str(command[0]), reason)]
    assert (result.status, result.stdout) == (0 if as_child else 125, "done\n")
    assert "cannot check" in result.stderr and "no heap errors" not in result.stderr


@pytest.mark.parametrize("flags, reason", [
    ((), "own-malloc"), (("-Wl,--exclude-libs,ALL", "-s"), "private-allocator"),
])
def test_a_statically_linked_jemalloc(flags, reason):
    result = run(build("bugs.c", "-l:libjemalloc_pic.a", "-lm", *flags), "freed_read")
    assert [entry["reason"] for entry in result.json["unchecked"]] == [reason]
    assert "no heap errors" not in result.stderr


@pytest.mark.also_as_root
def test_a_setuid_program(tmp_path):
    command = ["/usr/bin/su", "--version"]
    if os.getuid() == 0:
        command = [shutil.copy("/bin/true", tmp_path)]
        os.chown(command[0], 65534, 65534)
        os.chmod(command[0], 0o4755)
    result = run(*command)
    assert (result.status, result.json["unchecked"][0]["reason"]) == (125, "privileged")
