"""The managed heap, beside dotnet-dump's answers and what the program is known to have."""
import json
import re
import shlex

import pytest

import dotnets
from commands import answers, as_json, command, dump
from managed import MAJORS, dotnet_dump, program, running

SERVER = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"}
SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
NEWEST = MAJORS[-1]
ROOTS = {"OnStack": "stack of thread {pid}, in Shop.Program.Main(System.String[])", "InHandle": "handle (Strong)",
         "InThreadStatic": "thread static Shop.Store.Own of thread {pid}", "InStruct": "static Shop.Store.Pairs",
         "Dependent": "static Shop.Store.Key", "Order": "static Shop.Store.Orders", "Waiting": "finalizer queue"}


def shop(disease, major=NEWEST, env=None):
    return running(program("managed_heap.cs", major), disease, env=env)


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def numbers(text):
    return [int(word.replace(",", "")) for word in text.split()]


def totals(answer):
    return {int(group["mt"], 16): [group["count"], group["bytes"]] for group in answer["groups"]}


def counts(answer):
    return {group["name"]: group["count"] for group in answer["groups"]}


def sos_totals(text):
    """Those of each "Statistics:" table."""
    row = re.compile(r"^ *([0-9a-f]{8,}) +([\d,]+ +[\d,]+) ", re.M)
    return [{int(key, 16): numbers(rest) for key, rest in row.findall(table)}
            for table in re.findall(r"^Statistics:\n(.*?)^Total ", text, re.M | re.S)]


@pytest.fixture(scope="module", params=[(8, SERVER), (9, {}), (10, SERVER), (10, SEGMENTS)],
                ids=["8-server", "9", "10-server", "10-segments"])
def dumped(request, tmp_path_factory):
    """The process, its core, the option that gives its DAC, and an object of each of its types."""
    core = tmp_path_factory.mktemp("heap") / "core"
    with shop("finalizer", *request.param) as process:
        dump(process.pid, core)
        [listing] = answers(process.pid, "dumpheap -type Shop.")
        names = {group["mt"]: group["name"] for group in listing["groups"]}
        yield (process, core, ["--dac", dotnets.framework(request.param[0])],
               {names[block["mt"]]: block["address"] for block in listing["blocks"]})
    core.unlink()


def test_the_answers_are_those_of_dotnet_dump(dumped):
    _, core, dac, objects = dumped
    lines = ["dumpheap -stat", "dumpheap -stat -gen loh", "dumpheap -stat -gen poh", "dumpheap -stat -gen foh",
             "dumpheap -stat -gen gen0", "dumpheap -stat -gen gen2", "dumpheap -stat -type Shop.Order -live",
             "finalizequeue", "finalizequeue -allReady"]
    more = ["dumpheap -thinlock", "gchandles", "eeheap -gc", "gcheapstat"]
    theirs = dotnet_dump(core, *lines, *more)
    *tables, locks, handles, regions, generations = answers(core, *lines, *more, options=dac)
    assert [totals(table) for table in tables] == sos_totals(theirs)[:len(lines)]
    assert counts(tables[0])["Free"] > 0 and counts(tables[-1])["Shop.Waiting"] == 5

    assert {(int(lock["address"], 16), int(lock["thread"], 16), lock["tid"]) for lock in locks["locks"]} == {
        tuple(int(word, 16) for word in row) for row in re.findall(r"^ +(\w+) +(\w+) +(0x\w+) +0$", theirs, re.M)}
    assert objects["Shop.Locked"] in [lock["address"] for lock in locks["locks"]]
    assert {(int(row["handle"], 16), row["kind"], int(row["object"], 16))
            for row in handles["handles"] if "name" in row and row["kind"] != "WeakInteriorPointer"} == {
        (int(handle, 16), kind, int(target, 16))
        for handle, kind, target in re.findall(r"^([0-9A-F]{16}) (\w+) +([0-9A-F]{16}) ", theirs, re.M)
        if kind != "WeakInteriorPointer"}
    assert regions["allocated_bytes"] == int(re.search(r"GC Allocated Heap Size:.*\((\d+)\)", theirs)[1])
    free = numbers(re.search(r"^Free space:.*?^Total((?: +\d+){5,})", theirs, re.M | re.S)[1])[-5:]
    assert [generations["free"][-1][key] for key in ["gen0", "gen1", "gen2", "loh", "poh"]] == free


def test_each_kind_of_root_is_named(dumped):
    process, core, dac, objects = dumped
    lines = [f"gcroot {objects['Shop.' + name]}" for name in [*ROOTS, "Garbage"]]
    *found, garbage = answers(core, *lines, options=dac)
    for answer, root in zip(found, ROOTS.values()):
        assert {chain["root"] for chain in answer["roots"]} == {root.format(pid=process.pid)}
    assert [step["name"] for step in found[5]["roots"][0]["chain"]] == [
        "System.Collections.Generic.List<Shop.Order>", "Shop.Order[]", "Shop.Order"]
    assert garbage["roots"] == []


def test_a_reference_is_named_by_its_field(dumped):
    process, core, dac, objects = dumped
    lines = [f"gcroot {objects['Shop.Order']}", f"gcroot {objects['Shop.InStruct']}", f"refs {objects['Shop.Order']}",
             f"gcroot {objects['Shop.Dependent']}"]
    for order, in_struct, references, dependent in answers(core, *lines, options=dac), answers(process.pid, *lines):
        fields = [[step.get("field") for step in answer["roots"][0]["chain"]] for answer in (order, in_struct)]
        [item] = [found["field"] for found in references["in"]["references"]]
        assert fields == [["._items", item, None], ["[2].Second", None]] and re.fullmatch(r"\[\d+\]", item)
        assert int(item[1:-1]) == (order["roots"][0]["chain"][1]["offset"] - 16) // 8
        assert [found["field"] for found in references["out"]["references"]] == [".Note"]
        assert not any("field" in step for step in dependent["roots"][0]["chain"])


def test_what_the_program_is_known_to_have(dumped):
    process, _, _, objects = dumped
    dead, owners, verified, queue, young, old, size = answers(
        process.pid, "stop", "dumpheap -stat -dead -type Shop.", "retained", "verifyheap", "finalizequeue -stat",
        f"gcwhere {objects['Shop.Garbage']}", f"gcgen {objects['Shop.Registered']}",
        f"objsize {objects['Shop.Pair[]']}")[1:]
    assert counts(dead)["Shop.Garbage"] == 7 and set(counts(dead)) <= {"Shop.Garbage", "Shop.Order[]"}
    assert {owner["name"]: owner["count"] for owner in owners["owners"]}["static Shop.Store.Orders"] == 2002
    assert verified["errors"] == 0 and "every reference" in verified["checked"]
    assert counts(queue["ready"])["Shop.Waiting"] == 5 and counts(queue)["Shop.Registered"] == 1
    assert [answer["places"][0]["generation"] for answer in (young, old)] == ["gen0", "gen2"]
    assert counts(size) == {"Shop.Pair[]": 1, "Shop.InStruct": 1}


def test_the_native_heap_is_there_too():
    with shop("none") as process:
        usual, _, native, _, managed = answers(process.pid, "heap", "heap native", "verifyheap", "heap managed",
                                               "verifyheap")
        refused = command("inspect", process.pid, "-c", "dumpheap -gen 7")
        _, objects, _, blocks = answers(process.pid, "heap managed", "dumpheap -type Shop.Wrapper", "heap native",
                                        "dumpheap -min 4321 -max 4336")
        told = answers(process.pid, *(f"whatis {found['blocks'][0]['address']}" for found in (objects, blocks)))
    assert [answer["kind"] for answer in told] == ["heap", "heap"] and "Shop.Wrapper" in told[0]["meaning"]
    assert (usual["heap"], native["allocator"], managed["allocator"]) == ("managed", "glibc malloc", "managed heap")
    assert refused.returncode == 1 and "'7' is no generation" in refused.stderr


def test_more_sizes_than_an_entry_can_number():
    with shop("sizes") as process:
        _, quick, slow, verified = answers(process.pid, "stop", "dumpheap -stat", "dumpheap -stat 1", "verifyheap")
    assert quick["groups"] == slow["groups"] and quick["count"] > 36_000 and verified["errors"] == 0


def test_memory_shows_both_heaps_and_what_grew(tmp_path):
    with shop("none") as process:
        before = as_json("memory", process.pid, "-o", tmp_path / "before")
        tell(process, "grow")
        after = as_json("memory", process.pid, "--since", tmp_path / "before")
        kinds = command("inspect", process.pid, "-c", "vmstat").stdout
        text = command("memory", process.pid, "--since", tmp_path / "before").stdout
    assert "--since FILE" in before["next"] and re.search(r"\n\nchanges in these heaps:\n.*\n.* Shop.Order\n", text)
    assert [heap["name"] for heap in before["memory"]["heaps"]] == ["managed heap", "glibc malloc"]
    assert after["growth"]["groups"][0] == {"name": "Shop.Order", "blocks": 200_000, "bytes": 8_000_000}
    assert re.search(r"heap in use.*\n  managed heap.*\n  glibc malloc", kinds)


def test_advice_on_the_native_heap_says_how_to_turn_to_it(tmp_path):
    with shop("none") as process:
        as_json("memory", process.pid, "-o", tmp_path / "before")
    with shop("pixels") as process:
        assert "'heap native'" in as_json("memory", process.pid, "--since", tmp_path / "before")["next"]
        assert "after 'heap native', 'dumpheap" in command("analyze", process.pid).stdout


@pytest.mark.parametrize("major", MAJORS)
def test_a_healthy_program_gets_the_all_clear(major):
    with shop("none", major) as process:
        assert as_json("analyze", process.pid)["verdict"] == "healthy: nothing wrong was found"


@pytest.mark.parametrize("disease, major, kind, words", [
    ("static", 8, "growth", ["static Shop.Store.Kept keeps", "System.Byte[]"]),
    ("event", 9, "growth", ["the event Shop.Store.Changed has 20,000 subscribers", "a Shop.Listener"]),
    ("publisher", 10, "growth", ["the event Shop.Till.Rung has 2,000", "its root is static Shop.Store.Kept"]),
    ("native", 10, "leak", ["54328-byte block", "heap native"]),
    ("handles", 10, "handle-leak", ["GC handles keep", "of Shop.Forgotten"]),
    ("assemblies", 8, "assembly-leak", ["600 were emitted"]),
    ("pins", 10, "fragmentation", ["generations 0 to 2", "of System.Byte[]"]),
    ("large", 9, "fragmentation", ["the large object heap"])])
def test_analyze_names_the_disease(disease, major, kind, words):
    with shop(disease, major) as process:
        [finding] = as_json("analyze", process.pid)["findings"]
        more = re.search("^more: inquest (.*)", command("analyze", process.pid).stdout, re.M)[1]
        assert command(*shlex.split(more)).returncode == 0
    assert finding["kind"] == kind
    assert [word for word in words if word not in json.dumps(finding)] == []


@pytest.mark.parametrize("what, words", [("field", "refers at +0x8 to 0x4141414140"),
                                         ("type", "has 0x4141414140 where its method table should be")])
def test_damage_is_found(what, words):
    with shop("none") as process:
        tell(process, what)
        [verified] = answers(process.pid, "verifyheap")
        findings = as_json("analyze", process.pid)["findings"]
    [damage] = verified["damage"]
    assert words in damage["text"] and damage.get("cut_walk", False) == (what == "type")
    assert [finding["kind"] for finding in findings] == ["heap-corruption"]


def test_a_heap_in_a_collection_is_right_or_said_to_be_in_flux():
    with shop("collect") as process:
        for answer in answers(process.pid, *["dumpheap -stat -type Shop.Order"] * 2):
            assert "in flux" in str(answer.get("notes")) or counts(answer)["Shop.Order"] == 1000


def test_a_collection_in_the_background_is_no_damage():
    with shop("sweep") as process:
        notes = ""
        while "in the background" not in notes:
            [answer] = answers(process.pid, "verifyheap")
            notes = str(answer.get("notes"))
            assert answer["errors"] == 0
