"""The guarded heap as `inspect` and `leaks` read it from outside: live, and in cores."""
import contextlib
import json
import random
import struct
import subprocess

import pytest

from commands import replies, command, dump
from harness import INQUEST, build, functions, line_in, marked_line
from holder import by_command, holder, leaks, leaks_command
from waiter import await_rest, gdb

POISON = 0xffff800000000000


@contextlib.contextmanager
def guarded(*words, options=()):
    line = [INQUEST, "run", *options, "--", build("guarded.c"), *words]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        pid, *addresses = [int(word, 0) if word != b"(nil)" else 0 for word in process.stdout.readline().split()]
        await_rest(pid)
        yield pid, *addresses


def whatis(target, *addresses):
    return replies(target, *(f"whatis {address:#x}" for address in addresses))


@pytest.mark.parametrize("options", [["--guard=off"], ["--guard=all"], ["--guard=all", "--guard-method=mprotect"]],
                         ids=" ".join)
def test_any_address_has_its_block_state_and_stacks(options, tmp_path):
    paged = "--guard=all" in options
    with guarded("states", options=[*options, "--quarantine=256K"]) as (pid, kept, freed, reused):
        addresses = kept + 5, kept - 1, kept + 96, freed + 8, freed | POISON, reused
        answers = whatis(pid, *addresses)
        in_core = whatis(dump(pid, tmp_path / "core"), *addresses)
    for key in "block", "remark", "guard":
        assert [answer.get(key) for answer in in_core] == [answer.get(key) for answer in answers]
    inside, before, after, gone, poison, old = answers
    for answer, offset in (inside, 5), (before, -1), (after, 96):
        block = answer["block"]
        assert (block["address"], block["size"], block["offset"], block["state"]) == (hex(kept), 96, offset, "in-use")
        assert line_in(block["allocated"], "guarded.c") == marked_line("guarded.c", "states", "kept")
    assert "canary" in before["remark"] and "guard" not in before and after.get("guard", False) == paged
    for answer in gone, poison:
        block = answer["block"]
        assert (block["address"], block["size"], block["state"]) == (hex(freed), 200, "free")
        assert functions(block["freed"])[:2] == ["free", "release"] and "in the quarantine" in answer["remark"]
        assert line_in(block["allocated"], "guarded.c") == marked_line("guarded.c", "states", "allocated")
    assert "poison" in poison["remark"] and gone.get("guard", False) == paged
    assert paged or "ready for reuse" in old["remark"]


def test_the_threads_of_a_block_are_named():
    with guarded("states") as (pid, _, freed, _):
        text = command("inspect", pid, "-c", f"whatis {freed:#x}").stdout
    assert f'allocated by thread {pid} "guarded"' in text and '"reaper":' in text


@pytest.mark.parametrize("guard", ["off", "all"])
def test_broken_canaries_and_poison_are_found(guard, tmp_path):
    words = ["damage", "freed"] if guard == "off" else ["damage"]
    with guarded(*words, options=["--guard", guard]) as (pid, first, third, second):
        texts = [command("inspect", target, "-c", "verifyheap").stdout for target in (pid, dump(pid, tmp_path / "c"))]
    for text in texts:
        assert f"heap-overflow: write to {first + 20:#x}, just past the end of a 20-byte block" in text
        assert f"heap-underflow: write to {second - 2:#x}, 2 bytes before a 120-byte block" in text
        assert (f"use-after-free: write to {third + 30:#x}, 30 bytes into a freed 220" in text) == (guard == "off")
        assert text.count("the damage spans 1 byte") == (3 if guard == "off" else 2)


def test_a_busy_heap_is_never_called_damaged():
    with holder("--quarantine=64K") as server:
        server.tell("threads", 3, 8)
        answers = replies(server.pid, *["verifyheap"] * 25)
    assert len(answers) == 25 and all("error" not in answer and answer["damage"] == [] for answer in answers)


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cores")
    with holder() as server:
        server.tell("hoard", 3000, 40)
        dump(server.pid, folder / "early")
        server.tell("hoard", 500, 40)
        server.tell("lose", 7, 64)
        await_rest(server.pid)
        live = leaks(server.pid), leaks(server.pid, "--lost"), replies(server.pid, "dumpheap -stat -dead")[0]
        dump(server.pid, folder / "full")
        dump(server.pid, folder / "packed", "--compress")
        dump(server.pid, folder / "mini", "--mini")
        gdb("-p", server.pid, "-ex", f"gcore {folder / 'gcore'}")
    return folder, *live


@pytest.mark.parametrize("name", ["full", "packed"])
def test_a_core_has_the_leaks_of_its_process(cores, name):
    folder, in_use, lost, _ = cores
    assert by_command(in_use)["hoard"] == (140000, 3500) and by_command(lost) == {"lose": (448, 7)}
    assert leaks(folder / name)["findings"] == in_use["findings"]
    assert leaks(folder / name, "--lost")["findings"] == lost["findings"]


def test_groups_are_named_after_their_callers(cores):
    folder, _, _, dead = cores
    assert replies(folder / "full", "dumpheap -stat -dead")[0]["groups"] == dead["groups"]
    name = f"lose (holder.c:{marked_line('holder.c', None, 'lost')}) < main"
    assert [(group["count"], group["bytes"]) for group in dead["groups"] if group["name"] == name] == [(7, 448)]
    assert sum(group["count"] for group in dead["groups"]) == 14


def test_the_areas_add_up_to_the_blocks_in_use(cores):
    areas, groups = replies(cores[0] / "full", "eeheap", "dumpheap -stat")
    assert [sum(area[key] for area in areas["areas"]) for key in ("blocks", "bytes")] == [
        groups["count"], groups["bytes"]]


def test_cores_are_compared_and_kept_as_snapshots(cores, tmp_path):
    folder = cores[0]
    assert by_command(leaks(folder / "full", "--since", folder / "early"))["hoard"] == (20000, 500)
    kept = leaks(folder / "full", "-o", tmp_path / "kept")
    assert leaks(tmp_path / "kept")["findings"] == kept["findings"]
    assert "would overwrite" in leaks_command(folder / "full", "-o", folder / "full").stderr


def test_a_core_that_lacks_memory_says_so(cores, tmp_path):
    folder, in_use, lost, _ = cores
    (tmp_path / "cut").write_bytes((folder / "full").read_bytes()[:200000])
    for path, reason in (folder / "mini", "a mini dump"), (tmp_path / "cut", "truncated"):
        done = leaks_command(path)
        assert done.returncode == 1 and reason in done.stderr
    assert by_command(leaks(folder / "gcore")) == by_command(in_use)
    assert replies(folder / "gcore", "verifyheap")[0].get("damage", []) == []
    done = leaks_command(folder / "gcore", "--lost", "--json", "-")  # an old kernel has no guard regions to trip over
    assert "gcore leaves out" in done.stderr or by_command(json.loads(done.stdout)) == by_command(lost)


def table_words(core):
    """The places in a core of the words that are not zero, in the agent's directory and in its tables."""
    directory = core.index(b"inquest tables\0\1")
    yield from range(directory + 32, directory + 320, 8)
    start, count = struct.unpack_from("<Q", core, 32)[0], struct.unpack_from("<H", core, 56)[0]
    for kind, _, offset, address, _, size, _, _ in struct.iter_unpack("<IIQQQQQQ", core[start:start + 56 * count]):
        if kind == 1 and 1 << 40 < address < 0x550000000000:
            words = (at for at in range(offset, offset + min(size, 8192), 8) if core[at:at + 8].strip(b"\0\xc1"))
            yield from list(words)[:200]


def test_damaged_tables_do_no_harm(cores, tmp_path, rounds=8):
    core = (cores[0] / "full").read_bytes()
    places = list(table_words(core))
    assert len(places) > 500
    for seed in range(rounds):
        chance, damaged = random.Random(seed), bytearray(core)
        for place in chance.sample(places, 12):
            damaged[place + chance.randrange(8)] = chance.choice([0, 1, 0x7f, 0xff, chance.randrange(256)])
        (tmp_path / "core").write_bytes(damaged)
        assert command("inspect", tmp_path / "core", "-c", "dumpheap -dead -stat", "-c", "verifyheap", "-c",
                       "why").returncode in (0, 1)
        assert leaks_command(tmp_path / "core", "--lost").returncode in (0, 1)


def test_records_beside_snapshots_are_passed_over(tmp_path):
    with holder("--snapshot-exit", "--out", tmp_path) as server:
        server.tell("lose", 7, 64)
        server.finish()
    records = sorted(tmp_path.glob("*.json"))
    assert records and by_command(leaks(*tmp_path.iterdir()))["lose"] == (448, 7)
    assert "inquest symbolize" in leaks_command(*records).stderr


@pytest.mark.parametrize("prefix", [(INQUEST, "catch"), (INQUEST, "run", "--production")], ids=["catch", "production"])
def test_glibc_serves_where_the_agent_is_not_the_allocator(prefix):
    with holder(prefix=prefix) as server:
        assert "glibc" in command("inspect", server.pid, "-c", "eeheap").stdout
