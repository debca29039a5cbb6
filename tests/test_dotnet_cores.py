""".NET cores that other tools have written, and damaged ones."""
import json
import random
import re
import shutil
import signal

import pytest

import dotnets
from commands import as_json, command, dump
from harness import execute, needs_kernel_cores
from managed import program, running
from troubles import SMALL_HEAP, analyze, ask, await_waits, kinds, troubles
from waiter import gdb

QUESTIONS = ["dumpheap -type Shop.Ledger", "dumpheap -stat -live -type Shop.", "dumpasync -stats",
             "statics Shop.Troubles", "name2ee Shop.Troubles.Main"]


def write_core(maker, process, major, folder):
    if maker == "gcore":
        gdb("-p", process.pid, "-ex", f"gcore {folder}/gcore")
    elif maker == "kernel":
        process.send_signal(signal.SIGXCPU)
        process.wait()
        next(folder.glob("core*")).rename(folder / maker)
    else:
        execute([dotnets.framework(major) / "createdump", f"--{maker}", "-f", folder / maker, process.pid])
    return folder / maker


def deadlocked(answer):
    return {lock["name"]: lock["holder"]["tid"] for lock in answer["locks"] if "deadlock" in lock}


@pytest.mark.parametrize("major, makers", [(8, ["withheap", "kernel"]), (9, ["full", "gcore"]), (10, ["withheap"])])
def test_the_cores_of_others_answer_as_the_process_does(major, makers, tmp_path):
    if "kernel" in makers:
        needs_kernel_cores()
    with running(troubles(major), "Deadlock", "Hang", "Exceptions", env=SMALL_HEAP,
                 prefix=["env", "-C", tmp_path, "prlimit", f"--core={1 << 30}"]) as process:
        await_waits(process, major, lambda waits: waits["monitor"] == 2)
        live = ask(process.pid, major, *QUESTIONS, "locks")
        cores = [write_core(maker, process, major, tmp_path) for maker in makers]
    ledger = live[QUESTIONS[0]]["blocks"][0]["address"]
    for core in cores:
        answers = ask(core, major, *QUESTIONS, "locks", f"do {ledger}", "clrthreads -managedexception", "pe")
        for line in QUESTIONS:
            assert {**answers[line], "notes": None} == {**live[line], "notes": None}, core.name
        assert deadlocked(answers["locks"]) == deadlocked(live["locks"]) != {}
        assert (answers[f"do {ledger}"]["name"], answers["pe"]["type"]) == ("Shop.Ledger", "System.AggregateException")
        found = set(kinds(analyze(core, major)["findings"]))
        assert {"deadlock", "async-hang"} <= found and "heap-corruption" not in found
        core.unlink()


def test_a_riddled_pinned_heap_is_found():
    with running(program("managed_heap.cs", 10), "buffers") as process:
        [finding] = as_json("analyze", process.pid)["findings"]
    assert finding["kind"] == "fragmentation" and "the pinned object heap" in json.dumps(finding)


def places_in(core, text):
    """Where in the file the addresses are that the text has."""
    segments = [[int(word, 16) for word in row]
                for row in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", execute(["readelf", "-lW", core]).stdout)]
    addresses = {int(word, 16) & ~7 for word in re.findall(r"\b(?:0x|0000)?([57][0-9a-f]{11})\b", text)}
    return [at + address - start for address in sorted(addresses) for at, start, size in segments
            if 0 <= address - start < size - 256]


def spoil(core, places, seed):
    chance = random.Random(seed)
    with open(core, "r+b") as file:
        for place in chance.choices(places, k=40):
            file.seek(place + 8 * chance.randrange(8))
            file.write(chance.choice([bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f", chance.randbytes(8)]))


def test_damaged_cores_end_in_replies(tmp_path):
    with running(program("objects.cs", 10)) as process:
        dump(process.pid, tmp_path / "sound")
    script = "\n".join([f"do {process.greeting}", "statics Shop.Shelf", "dumpheap -stat -type Shop", "dumpdomain",
                        "clrthreads", "clrstack -a", "dso", "gchandles", "verifyheap", "retained", "dumpasync",
                        "dumpheap -type Proxy", "eeheap", f"gcroot {process.greeting}", "help quit"])
    places = places_in(tmp_path / "sound", command("inspect", tmp_path / "sound", input=script).stdout)
    assert len(places) > 100
    for seed in range(3):
        spoil(shutil.copy(tmp_path / "sound", tmp_path / "core"), places, seed)
        done = command("inspect", tmp_path / "core", input=script)
        assert done.returncode in (0, 1) and "leave the shell" in done.stdout, done.stderr
