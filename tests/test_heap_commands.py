"""The shell's commands about the heap, on both allocators, live and in cores."""
import contextlib
import os
import random
from types import SimpleNamespace

import pytest

from commands import answers, command
from harness import AGENT, INQUEST, build, execute, fuzz
from waiter import await_rest, waiting

ALLOCATORS = {"glibc": [], "guarded": ["env", f"LD_PRELOAD={AGENT}", "INQUEST_OPTIONS=--guard=off --leaks=off"]}
EDGES, ROOTS = 3, 4


@pytest.fixture(params=ALLOCATORS)
def allocator(request):
    return request.param


def inspect(target, *lines):
    return command("inspect", target, input="\n".join(lines))


@contextlib.contextmanager
def heap_of(allocator, folder, *words, flags=()):
    """`ask` runs commands on the process and on its core, which must agree."""
    with waiting(*words, program=build("graphs.cc", *flags), prefix=ALLOCATORS[allocator], rests=False) as process:
        facts = [fact.split("=") for fact in process.stdout.readline().split()]
        await_rest(process.pid)
        core = folder / "core"
        assert execute([INQUEST, "dump", process.pid, "-o", core]).returncode == 0

        def ask(*lines):
            result = answers(core, *lines)
            assert answers(process.pid, *lines) == result
            return result

        addresses = [hex(~int(hidden, 16) % 2 ** 64) for _, hidden in facts]
        yield SimpleNamespace(ask=ask, core=core, pid=process.pid, addresses=addresses,
                              at={name: address for (name, _), address in zip(facts, addresses)})


def counts(answer):
    return {group["name"]: group["count"] for group in answer["groups"]}


def listed(answer):
    return {block["address"] for block in answer["blocks"]}


@pytest.mark.parametrize("allocator, flags", [("glibc", ()), ("guarded", ()), ("glibc", ("-s",)),
                                              ("glibc", ("-s", "-no-pie", "-fno-pie")), ("glibc", ("-fno-rtti",))])
def test_objects_are_typed_by_their_vtables(allocator, flags, tmp_path):
    with heap_of(allocator, tmp_path, "objects", flags=flags) as heap:
        typed, decoys, by_key = heap.ask("dumpheap -stat -type shop::", "dumpheap -stat -min 1000 -max 1000",
                                         f"dumpheap -mt {heap.at['vtable']}")
    assert counts(typed) == {"shop::Circle": 30, "shop::Square<int>": 12}
    assert decoys["count"] == 5 and all("shop::" not in name for name in counts(decoys))
    assert (by_key["count"], by_key["bytes"], len(by_key["blocks"])) == (30, 30 * 24, 30)
    assert heap.at["circle"] in listed(by_key)


def test_listing_and_showing_blocks(allocator, tmp_path):
    with heap_of(allocator, tmp_path, "objects") as heap:
        text, circle = heap.at["text"], heap.at["circle"]
        everything, ranged, shown, freed, areas, verdict = heap.ask(
            "dumpheap", f"dumpheap -short {text} {int(text, 16) + 1:x}", f"do {text}", f"do {heap.at['freed']}",
            "eeheap", "verifyheap")
        printed = inspect(heap.core, "dumpheap -type Circle", "dumpheap -short -min 2008 -max 2008", f"do {circle}")
    assert sum(block["size"] for block in everything["blocks"]) == everything["bytes"] == areas["bytes"]
    assert len(everything["blocks"]) == everything["count"] == areas["blocks"] == verdict["blocks"]
    assert heap.at["freed"] not in listed(everything) and listed(ranged) == {text}
    assert areas["free_between_blocks"] >= 600 and verdict["damage"] == [] and verdict["checked"]
    assert shown["words"][0]["text"] == "a greeti" and shown["words"][3]["value"] == circle
    assert "shop::Circle" in shown["words"][3]["meaning"] and shown["omitted_bytes"] == 2008 - 32 * 8
    assert (shown["block"]["state"], freed["block"]["state"]) == ("in-use", "free")
    assert ({"allocated", "freed"} <= set(freed["block"])) == (allocator == "guarded")
    lines = [line.split() for line in printed.stdout.splitlines()]
    assert ["Address", "MT", "Size"] in lines and ["MT", "Count", "TotalSize", "Class", "Name"] in lines
    assert "Total 30 objects, 720 bytes\n" in printed.stdout and [f"{int(text, 16):016x}"] in lines
    assert ["Name:", "shop::Circle"] in lines and "radius: double = 2.5" in printed.stdout


def test_roots_have_names_and_finished_threads_hold_nothing(allocator, tmp_path):
    with heap_of(allocator, tmp_path, "roots") as heap:
        dead, *chains = heap.ask("dumpheap -dead", *(f"gcroot {address}" for address in heap.at.values()))
        lasting = heap.ask(*(f"gcroot -nostacks -limit 1 {heap.at[name]}" for name in ("stack", "global")))
    assert [[root["kind"] for root in answer["roots"]] for answer in lasting] == [[], ["global"]]
    roots = {name: [root["root"] for root in answer["roots"]] for name, answer in zip(heap.at, chains)}
    lost = ["lost", "lost_too", "left_on_stack", "left_in_thread_local"]
    assert listed(dead) == {heap.at[name] for name in lost} and all(roots[name] == [] for name in lost)
    tid = chains[0]["roots"][0]["tid"]
    assert tid != heap.pid and roots["stack"] == [f"stack of thread {tid}, in hold_on_stack"]
    assert f"thread-local of thread {tid}" in roots["thread_local"]
    assert roots["global"] == ["global table+0x18"] and roots["mapping"][0].startswith("mapping 0x")


@pytest.mark.parametrize("layout", ["joined", "apart"])
def test_a_finished_stack_is_told_from_the_mapping_above_it(layout, tmp_path):
    with heap_of("glibc", tmp_path, "neighbours", layout) as heap:
        dead, = heap.ask("dumpheap -dead")
        execute(["gcore", "-o", tmp_path / "whole", heap.pid])
    assert listed(dead) == {heap.at["left_on_stack"], heap.at["left_in_thread_local"]}
    assert listed(*answers(tmp_path / f"whole.{heap.pid}", "dumpheap -dead")) == listed(dead)


def distances(edges, start, without=None):
    found = {start: 0}
    for node in (queue := [start]):
        for target in edges[node]:
            if target not in found and target not in (-1, without):
                found[target] = found[node] + 1
                queue.append(target)
    return found


def random_graph(seed, count):
    """Mostly edges to near nodes, which make long chains and deep owners."""
    chance = random.Random(seed)

    def edge(node):
        kind = chance.random()
        return -1 if kind < .45 else chance.randrange(count) if kind < .5 else (node + chance.randint(-2, 6)) % count

    edges = {node: [edge(node) for _ in range(EDGES)] for node in range(count)}
    edges.update({f"global root{root}": [chance.randrange(count)] for root in range(ROOTS)})
    return [3000 + 16 * chance.randrange(40) for _ in range(count)], edges


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_against_brute_force(allocator, seed, tmp_path):
    nodes = range(80)
    sizes, edges = random_graph(seed, len(nodes))
    words = [len(nodes), *sizes, *(target for targets in edges.values() for target in targets)]
    roots = [node for node in edges if node not in nodes]
    edges["origin"] = roots
    live = set(distances(edges, "origin")) - {"origin"}
    owned = {node: live - set(distances(edges, "origin", node)) for node in live}
    kept = [node for node in nodes if node in live]
    with heap_of(allocator, tmp_path, "graph", *words) as heap:
        at = heap.addresses
        dead, top = heap.ask("dumpheap -dead", "retained -top 0")
        result = answers(heap.core, *(f"{verb} {at[node]}" for verb in ("gcroot -all", "objsize", "refs -top 0")
                                      for node in nodes), *(f"retained -top 0 {at[node]}" for node in kept))
        heap.ask(*(f"{verb} {at[kept[-1]]}" for verb in ("gcroot", "objsize", "refs", "retained")))
    chains, totals, references, owners = (result[i * len(nodes):][:len(nodes)] for i in range(4))

    def weight(members):
        return sum(sizes[node] for node in members if node in nodes), len([node for node in members if node in nodes])

    def outermost(members):
        return {at[node] if node in nodes else node: weight(owned[node]) for node in members
                if weight(owned[node])[1] and not any(node in owned[other] for other in members - {node})}

    def weights(answer):
        return {owner.get("address", owner["name"]): (owner["bytes"], owner["count"]) for owner in answer["owners"]}

    assert 10 < len(kept) < len(nodes) and listed(dead) == {at[node] for node in nodes if node not in live}
    assert {name: found for name, found in weights(top).items() if name in at + roots} == outermost(live)
    for node, answer in zip(kept, owners):
        assert (answer["bytes"], answer["count"]) == weight(owned[node])
        assert weights(answer) == outermost(owned[node] - {node})
    for node, chain, total, refs in zip(nodes, chains, totals, references):
        assert {root["root"]: root["length"] for root in chain["roots"]} == {
            root: distances(edges, root)[node] for root in roots if node in distances(edges, root)}
        for root in chain["roots"]:
            path = [at.index(step["address"]) for step in root["chain"]]
            assert path[0] == edges[root["root"]][0] and path[-1] == node
            assert [edges[one][step["offset"] // 8] for one, step in zip(path[:-1], root["chain"])] == path[1:]
        assert (total["bytes"], total["count"]) == weight(distances(edges, node))
        assert [row["address"] for row in refs["out"]["references"]] == [
            at[target] for target in edges[node] if target not in (-1, node)]
        assert sorted(row.get("address", row["name"]) for row in refs["in"]["references"]) == sorted(
            at[other] if other in nodes else other for other in edges if node in edges[other] and other != node)


def test_a_long_list(allocator, tmp_path):
    """It is deeper than any stack, and larger than the memory that is kept whole."""
    count = 600_000
    with heap_of(allocator, tmp_path, "list", count) as heap:
        chain, owners = heap.ask(f"gcroot {heap.at['last']}", "retained -top 1")
    root, = chain["roots"]
    assert (root["length"], root["omitted"], root["chain"][-1]["address"]) == (count, count - 40, heap.at["last"])
    assert owners["owners"] == [{"name": "global root0", "count": count, "bytes": 24 * count}]


def test_damage_is_an_answer_and_no_failure(allocator, tmp_path):
    with heap_of(allocator, tmp_path, "damage") as heap:
        verdict, = heap.ask("verifyheap")
    assert verdict["errors"] == 1 and verdict["damage"][0]["suspect"]["block"]["address"] == heap.at["culprit"]


PYTHON = """
import decimal, json, os, sqlite3, ssl, threading
kept = [json.dumps(list(range(count))) for count in range(500)], sqlite3.connect(":memory:"), ssl.SSLContext()
for thread in [threading.Thread(target=bytearray, args=[9999]) for _ in range(5)]:
    thread.start()
    thread.join()
print(os.getpid(), flush=True)
input()
"""


def test_python_at_rest_has_lost_nothing(allocator):
    with waiting("-c", PYTHON, program="/usr/bin/python3", prefix=ALLOCATORS[allocator]) as process:
        dead, live = answers(process.pid, "dumpheap -dead", "dumpheap -stat -live")
    assert dead["blocks"] == [] and live["count"] > 1000


def test_a_truncated_core_is_not_trusted_about_lost_blocks(tmp_path):
    with heap_of("glibc", tmp_path, "roots") as heap:
        os.truncate(heap.core, heap.core.stat().st_size - 8192)
        assert "blocks that seem lost may not be" in inspect(heap.core, "dumpheap -dead").stderr


def test_wrong_questions_fail_with_advice(tmp_path):
    with heap_of("glibc", tmp_path, "roots") as heap:
        for line, advice in {"gcroot 10": "whatis", "do table": "whatis", "dumpheap -live -dead": "exclude",
                             "dumpheap 20 10": "must end after", f"retained {heap.at['lost']}": "objsize"}.items():
            done = inspect(heap.core, line)
            assert done.returncode == 1 and advice in done.stderr, line


def test_fuzzed_cores(allocator, tmp_path):
    with heap_of(allocator, tmp_path, "objects") as heap:
        fuzz("heap", 100, heap.core)
