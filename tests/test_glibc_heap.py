"""Reading the heap of glibc's malloc, in several versions, live and in cores."""
import json
import os
import re
import shutil

import pytest

from commands import answers, command
from harness import INQUEST, build, execute, fuzz, needs_kernel_cores
from malloced import LINKED, OTHER_GLIBCS, core_of, glibc_version, linked_to, malloced, program_for
from waiter import gdb, waiting

GLIBCS = [*LINKED, *OTHER_GLIBCS]


def refusal(target):
    done = command("inspect", target, "-c", "dumpheap -stat")
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def doubts(*results):
    """A distribution's newest glibc may be newer than inquest; the counts must be right all the same."""
    notes = [note["text"] for result in results for note in result.get("notes", [])]
    return [note for note in notes if "newer than inquest" not in note]


def size_of(areas):
    return sum(int(area["end"], 16) - int(area["start"], 16) for area in areas)


def assert_sound(target, facts, unknown_blocks):
    """`unknown_blocks` are those that the program does not count, such as libc's for each thread."""
    layout, verdict = answers(target, "eeheap", "verifyheap")
    assert (verdict["damage"], doubts(layout, verdict)) == ([], [])
    assert layout["blocks"] == facts["blocks"] + unknown_blocks
    assert 0 <= layout["bytes"] - facts["bytes"] <= unknown_blocks * 8000
    mapped = [area for area in layout["areas"] if area["name"] == "mmapped"]
    assert len(mapped) == facts["mapped"]
    assert facts["mapped_bytes"] - size_of(mapped) in (0, 32), "2.43 counts 16 bytes too many at each realloc"
    return layout


def startup_blocks(glibc):
    if glibc != "static":
        return 0
    with malloced("empty", glibc=glibc) as process:
        return answers(process.pid, "eeheap")[0]["blocks"]


def test_several_versions_are_at_hand():
    assert len({glibc_version(folder) for folder in OTHER_GLIBCS.values()}) >= 2, "run scripts/other-glibcs.sh"


@pytest.mark.parametrize("glibc", GLIBCS)
def test_counts_equal_the_programs_and_mallinfos(glibc, tmp_path):
    with malloced("varied", "large", glibc=glibc) as process:
        facts = process.facts
        layout = assert_sound(process.pid, facts, facts["threads"] + startup_blocks(glibc))
        assert facts["system"] - size_of(area for area in layout["areas"] if area["name"] != "mmapped") in range(16)
        assert len({area["name"] for area in layout["areas"]}) == facts["threads"] + 2
        lines = ["eeheap", "verifyheap", f"whatis {facts['cached']:x}", f"whatis {facts['aligned'] + 100000:x}"]
        live = answers(process.pid, *lines)
        assert live[2]["block"]["state"] == "free"
        assert (live[3]["block"]["address"], live[3]["block"]["state"]) == (hex(facts["aligned"]), "in-use")
        assert answers(core_of(process, tmp_path), *lines) == live


@pytest.mark.parametrize("glibc", ["own", *OTHER_GLIBCS])
def test_free_bytes_equal_mallinfos_which_is_blind_to_tcaches(glibc):
    with malloced("small", glibc=glibc, environment=["GLIBC_TUNABLES=glibc.malloc.tcache_count=0"]) as process:
        assert assert_sound(process.pid, process.facts, 1)["free_bytes"] == process.facts["free"]


@pytest.mark.parametrize("glibc", ["own", *OTHER_GLIBCS])
@pytest.mark.parametrize("words, unknown, tunables", [
    (["broken-up"], 2, ""), (["broken-up", "blocked"], 2, ""), (["forked"], 3, ""),
    (["small"], 1, "glibc.malloc.tcache_max=100000:glibc.malloc.tcache_count=30:glibc.malloc.hugetlb=1"),
])
def test_unusual_heaps(glibc, words, unknown, tunables):
    with malloced(*words, glibc=glibc, environment=[f"GLIBC_TUNABLES={tunables}"]) as process:
        assert_sound(process.inner_pid, process.facts, unknown)


@pytest.mark.parametrize("glibc", ["own", *OTHER_GLIBCS])
def test_a_program_that_never_called_malloc(glibc):
    with malloced("empty", glibc=glibc) as process:
        assert answers(process.pid, "dumpheap -stat")[0]["count"] == 0


def test_cores_of_gcore_and_the_kernel(tmp_path):
    needs_kernel_cores()
    prefix = ["-C", tmp_path, "prlimit", "--core=500000000"]
    with malloced("small", environment=prefix) as process:
        live = assert_sound(process.pid, process.facts, 1)
        gdb("-iex", "set auto-solib-add off", "-p", process.pid, "-ex", f"gcore {tmp_path}/by-gdb")
        process.send_signal(3)
        process.wait()
    [by_kernel] = tmp_path.glob("core*")
    assert answers(tmp_path / "by-gdb", "eeheap") == answers(by_kernel, "eeheap") == [live]
    os.truncate(by_kernel, 100000)
    done = command("inspect", by_kernel, "-c", "verifyheap")
    assert done.returncode == 1 and "truncated" in done.stderr


def test_a_core_without_the_heap_says_so(tmp_path):
    with malloced("small") as process:
        assert "core" in refusal(core_of(process, tmp_path, "--mini"))


def test_mallocs_own_pointers_keep_nothing_alive():
    with malloced("leaky") as process:
        [lost] = answers(process.pid, "dumpheap -stat -dead")
        assert [(group["name"], group["count"]) for group in lost["groups"]] == [("1512-byte block", 52)]


def test_the_programs_own_part_of_the_break_holds_roots():
    with malloced("broken-up", "blocked") as process:
        assert answers(process.pid, "dumpheap -stat -dead")[0]["count"] == 0


def only_damage(target):
    [damage] = answers(target, "verifyheap")[0]["damage"]
    return damage


@pytest.mark.parametrize("glibc, words", [
    *[("own", ["overflow", how]) for how in ("null", "byte")], ("own", ["overflow-top"]),
    *[(glibc, ["overflow", "long"]) for glibc in GLIBCS],
])
def test_an_overflow_is_found_at_the_first_bad_chunk(glibc, words):
    with malloced(*words, glibc=glibc) as process:
        [verdict] = answers(process.pid, "verifyheap")
    [damage] = verdict["damage"]
    suspect = damage["suspect"]["block"]
    assert int(suspect["address"], 16) == process.facts["culprit"] == int(damage["address"], 16) - suspect["size"]
    assert verdict["blocks"] >= process.facts["blocks"] - 1, "the walk goes on beyond it"


@pytest.mark.parametrize("glibc", ["own", *OTHER_GLIBCS])
@pytest.mark.parametrize("words, text", [(["write-after-free", 40], "after it was freed"),
                                         (["write-after-free", 4000], "after it was freed"),
                                         (["double-free"], "freed twice")])
def test_damaged_free_lists(glibc, words, text):
    with malloced(*words, glibc=glibc) as process:
        damage = only_damage(process.pid)
    assert int(damage["address"], 16) == process.facts["victim"] and text in damage["text"]


def test_an_abort_in_malloc_is_corruption_and_no_flux(tmp_path):
    needs_kernel_cores()
    done = execute(["prlimit", "--core=500000000", program_for("own"), "aborted"], cwd=tmp_path)
    [core] = tmp_path.iterdir()
    facts = json.loads(done.stdout.split("\n")[1])
    assert int(only_damage(core)["suspect"]["block"]["address"], 16) == facts["culprit"]


@pytest.mark.parametrize("glibc", ["own", "static", *OTHER_GLIBCS])
@pytest.mark.parametrize("words", [["busy"], ["busy", "in-a-thread"]])
def test_a_thread_inside_malloc_is_flux_and_no_corruption(glibc, words):
    """With `stop` the moment is taken as it comes; without, a quiet one is waited for."""
    with malloced(*words, glibc=glibc, rests=False) as process:
        for _ in range(20):
            done = execute([INQUEST, "inspect", process.pid, "--json", "-"], input="stop\nverifyheap\ncontinue\n" * 40)
            verdicts = json.loads(done.stdout)["commands"][1::3]
            assert [verdict["damage"] for verdict in verdicts] == [[]] * 40
            if any("in flux" in note for note in doubts(*verdicts)):
                return
    pytest.fail("no thread was ever caught inside malloc")


@pytest.mark.parametrize("name, library", [("jemalloc", "libjemalloc.so"), ("mimalloc", "libmimalloc.so"),
                                           ("tcmalloc", "libtcmalloc_minimal.so.4")])
def test_another_allocator_is_named(name, library, tmp_path):
    with malloced("leaky", environment=[f"LD_PRELOAD={library}"]) as process:
        assert f"uses {name}" in refusal(process.pid)
        assert f"uses {name}" in refusal(core_of(process, tmp_path))


def test_an_allocator_that_is_only_loaded_does_not_count():
    with malloced("leaky", program=build("malloced.c", "-Wl,--no-as-needed", "-lc", "-ljemalloc")) as process:
        assert answers(process.pid, "dumpheap -stat -min 1512 -max 1512")[0]["count"] == 52


@pytest.mark.parametrize("name, compiler, flags", [
    ("jemalloc", "gcc", ("-l:libjemalloc_pic.a", "-lm")), ("musl", "musl-gcc", ()), ("musl", "musl-gcc", ("-static",)),
    ("a malloc of its own", "gcc", ("-DOWN_MALLOC",)),
])
def test_an_allocator_that_is_linked_in_is_named(name, compiler, flags):
    with waiting(program=build("idle_malloc.c", *flags, compiler=compiler)) as process:
        assert f"uses {name}" in refusal(process.pid)


@pytest.mark.parametrize("version", ["12", "99"])
def test_an_unknown_version_is_said_to_be_so(version, tmp_path):
    folder = shutil.copytree(next(iter(OTHER_GLIBCS.values())), tmp_path / "lib",
                             ignore=shutil.ignore_patterns("gconv"))
    libc = folder / "libc.so.6"
    libc.write_bytes(re.sub(rb"(release version 2\.)\d\d", rb"\g<1>" + version.encode(), libc.read_bytes()))
    with malloced("leaky", program=build("malloced.c", *linked_to(folder))) as process:
        assert f"glibc 2.{version}" in command("inspect", process.pid, "-c", "dumpheap -stat").stderr


def test_fuzzed_heaps(tmp_path):
    with malloced("small", glibc="static") as process:
        fuzz("glibc_heap", 150, core_of(process, tmp_path))
