"""inquest analyze, on processes that never saw the agent, and on their cores."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from browser import chromium
from commands import as_json, command, command_in_background, dump
from harness import NAMESPACE, SANITIZED, build, functions, line_in, marked_line
from waiter import await_rest, gdb, tasks, waiting


def troubled(*words, **options):
    return waiting(*words, program=build("troubled.c"), **options)


def analyze(*words, **options):
    return as_json("analyze", *words, **options)


def findings(tmp_path, *case):
    """They have to be the same live and in a core."""
    with troubled(*case) as process:
        while case == ("ring",) and len(tasks(process.pid)) < 4:
            continue
        await_rest(process.pid)
        live = analyze(process.pid)
        await_rest(process.pid)
        dump(process.pid, tmp_path / "core")
        assert process.communicate("x")[0] == "alive\ndone\n"
    assert analyze(tmp_path / "core")["findings"] == live["findings"]
    return live["findings"]


def test_a_deadlock_has_its_locks_and_each_threads_stack(tmp_path):
    [finding] = findings(tmp_path, "deadlock")
    first, second, behind = finding["evidence"]
    assert (finding["kind"], [lock["name"] for lock in finding["locks"]]) == ("deadlock", ["ledger", "accounts"])
    assert [lock["holder_id"] for lock in finding["locks"]] == [second["tid"], first["tid"]]
    assert line_in(first["frames"], "troubled.c") == marked_line("troubled.c", None, "transfer")
    assert "audit" in functions(second["frames"]) and behind["text"].endswith("behind these: 1")
    text = command("analyze", tmp_path / "core").stdout
    assert f"more: inquest inspect {tmp_path}/core -c 'locks -stacks'" in text and "\033" not in text


@pytest.mark.parametrize("case, kinds", [("ring", {"join", "mutex", "rwlock"}), ("relock", {"mutex"})])
def test_cycles_of_other_shapes(tmp_path, case, kinds):
    [finding] = findings(tmp_path, case)
    assert finding["kind"] == "deadlock" and {lock["kind"] for lock in finding["locks"]} == kinds
    assert len(finding["locks"]) == len(kinds)


def test_a_cycle_that_will_time_out_is_no_deadlock(tmp_path):
    assert {finding["kind"] for finding in findings(tmp_path, "deadlock", "timed")} == {"contention"}


def test_a_cycle_of_priority_inheriting_mutexes(tmp_path):
    [finding] = findings(tmp_path, "deadlock", "inheriting")
    assert finding["kind"] == "deadlock" and "priority-inheriting" in finding["verdict"]
    assert {"transfer", "audit"} <= {name for part in finding["evidence"] for name in functions(part["frames"])}


def test_a_thread_that_cannot_be_stopped_is_the_finding():
    with waiting("uninterruptible") as process:
        result = analyze(process.pid)
    [finding] = result["findings"]
    assert finding["kind"] == "stall" and "vfork" in functions(finding["evidence"][0]["frames"])
    assert [check["made"] for check in result["checks"]] == [False]


def test_a_lock_whose_holder_is_gone(tmp_path):
    [finding] = findings(tmp_path, "orphan")
    assert (finding["kind"], finding["locks"][0]["name"], finding["locks"][0]["held_by"]) == (
        "orphaned-lock", "accounts", "gone")


def test_contention_shows_the_holder(tmp_path):
    [finding] = findings(tmp_path, "contention")
    assert (finding["kind"], len(finding["locks"][0]["waiters"])) == ("contention", 5)
    assert "serve" in functions(finding["evidence"][0]["frames"]) and "and 4 more" in finding["evidence"][1]["text"]


def test_a_holder_in_another_process_is_not_gone(tmp_path):
    (tmp_path / "file").touch()
    with troubled("other_process", tmp_path / "file") as process:
        child = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        locks = [finding["locks"][0] for finding in analyze(process.pid)["findings"] if finding["kind"] == "contention"]
    assert {(lock["kind"], lock.get("name"), lock["held_by"], lock["holder_id"]) for lock in locks} == {
        ("mutex", None, "process", child), ("file-lock", str(tmp_path / "file"), "process", child)}


def test_holders_are_right_in_another_pid_namespace_even_in_gcores_core(tmp_path):
    with troubled("deadlock", prefix=[*NAMESPACE, "--kill-child"], rests=False) as process:
        inner = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        await_rest(inner)
        gdb("-p", inner, "-ex", f"gcore {tmp_path}/core")
        await_rest(inner)
        for target in inner, tmp_path / "core":
            assert [finding["kind"] for finding in analyze(target)["findings"]] == ["deadlock"]


def test_a_leak(tmp_path):
    [finding] = findings(tmp_path, "leak")
    assert (finding["kind"], finding["class"], finding["blocks"], finding["bytes"]) == ("leak", "direct", 100, 20000)
    assert command("inspect", tmp_path / "core", "-c", finding["command"]).returncode == 0


@pytest.mark.parametrize("case", [["hidden"], ["hidden", "withheld"], ["forked"]])
def test_blocks_with_one_pointer_in_an_odd_place_are_not_lost(tmp_path, case):
    with troubled(*case, rests=False) as process:
        dump(process.inner_pid, tmp_path / "core")
        for target in process.inner_pid, tmp_path / "core":
            result = analyze(target)
            made = {check["name"]: check["made"] for check in result["checks"]}
            assert result["findings"] == [] and made["heap corruption"]
            assert made["leaks"] == ("withheld" not in case or target == process.inner_pid)


def test_corruption_names_the_neighbour(tmp_path):
    [finding] = findings(tmp_path, "corruption")
    answer = command("inspect", tmp_path / "core", "-c", "dq kept 5", "--json", "-").stdout
    suspect = json.loads(answer)["commands"][0]["words"][4]["value"]
    assert finding["kind"] == "heap-corruption" and suspect in finding["evidence"][0]["text"]
    assert not next(check for check in analyze(tmp_path / "core")["checks"] if check["name"] == "leaks")["made"]


@pytest.mark.parametrize("words, kinds", [([], ["fragmentation"]), (["trimmed"], [])])
def test_fragmentation_counts_only_what_is_still_held(words, kinds):
    with troubled("fragmentation", *words) as process:
        assert [finding["kind"] for finding in analyze(process.pid)["findings"]] == kinds


def test_the_first_process_of_a_container_has_its_heap():
    with troubled("fragmentation", prefix=[*NAMESPACE, "--kill-child"], rests=False) as process:
        inner = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        await_rest(inner)
        assert [finding["kind"] for finding in analyze(inner)["findings"]] == ["fragmentation"]


def test_a_process_that_is_nearly_always_in_malloc_is_caught_outside_it():
    with troubled("busy_leak", rests=False) as process:
        while not (found := analyze(process.pid)["findings"]):
            continue
    assert (found[0]["kind"], found[0]["blocks"]) == ("leak", 100)


def test_a_lone_thread_that_waits_for_a_lock_hangs():
    with troubled("overwritten") as process:
        [finding] = analyze(process.pid)["findings"]
    assert finding["kind"] == "deadlock" and "only thread waits for mutex accounts" in finding["verdict"]


def test_a_mini_dump_has_the_locks_and_a_probe_says_that_it_lacks_them(tmp_path):
    with troubled("deadlock") as process:
        command("profile", process.pid, "--probes", "1", "--keep", tmp_path)
        command("dump", process.pid, "--mini", "-o", tmp_path / "core")
    assert analyze(tmp_path / "core")["findings"][0]["kind"] == "deadlock"
    assert not next(check for check in analyze(tmp_path / "1.dmp")["checks"] if check["name"] == "deadlocks")["made"]


def test_nearness_to_the_limit_of_descriptors():
    with troubled("descriptors") as process:
        [finding] = analyze(process.pid)["findings"]
    assert (finding["kind"], finding["verdict"]) == ("limit", "it has 91 descriptors, of at most 100")
    assert finding["evidence"][0]["text"].endswith("are like /dev/null")


def test_a_crash_comes_first(tmp_path):
    with troubled("deadlock") as process:
        with command_in_background("dump", process.pid, "--on", "crash", "-o", tmp_path / "core") as dumper:
            process.send_signal(signal.SIGABRT)
            assert dumper.wait() == 0
    crash, deadlock = analyze(tmp_path / "core")["findings"]
    assert (crash["kind"], crash["signal"], deadlock["kind"]) == ("crash", "SIGABRT", "deadlock")


def test_a_healthy_process_gets_an_all_clear_and_fail_on_gives_99():
    with troubled("healthy") as process:
        assert "async-hang, stall; see" in command("analyze", process.pid, "--fail-on", "deadlocks-and-the-like").stderr
        done = command("analyze", process.pid, "--fail-on", "any")
        owner = analyze(process.pid)["owners"][0]
    assert done.returncode == 0 and done.stdout.startswith("inquest: healthy") and done.stdout.count("\n") < 25
    assert all(f"  {name}: " in done.stdout for name in ["deadlocks", "leaks", "heap corruption", "limits"])
    assert "kept" in owner["name"] and owner["blocks"] == 100
    with troubled("relock") as process:
        assert [command("analyze", process.pid, "--fail-on", kinds).returncode
                for kinds in ("leak,Deadlock", "leak", "hang")] == [99, 0, 2]


def test_a_mini_dump_says_what_it_cannot_tell(tmp_path):
    with troubled("leak") as process:
        command("dump", process.pid, "--mini", "-o", tmp_path / "core")
    result = analyze(tmp_path / "core")
    assert result["findings"] == [] and "could not be made" in result["verdict"]


def test_a_heap_that_is_read_in_part_is_not_called_sound(tmp_path):
    with troubled("healthy") as process:
        dump(process.pid, tmp_path / "core")
    os.truncate(tmp_path / "core", (tmp_path / "core").stat().st_size - 8192)
    made = {check["name"]: check["made"] for check in analyze(tmp_path / "core")["checks"]}
    assert not made["heap corruption"] and not made["leaks"]


def test_a_reader_that_has_gone_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with troubled("healthy") as process, open(writer) as pipe:
        done = subprocess.run([SANITIZED, "analyze", str(process.pid)], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_the_page_shows_it_all_as_text(tmp_path):
    with troubled("deadlock") as process:
        assert command("analyze", process.pid, "-o", tmp_path / "page.html").returncode == 0
    with chromium(tmp_path) as browser:
        browser.open(tmp_path / "page.html")
        assert browser.complaints() == [] and len(browser.requests()) == 1
        assert browser.text("#verdict") == "1 problem: deadlock"
        shown = browser.text(".finding")
        assert all(word in shown for word in ["</script>", "transfer", "troubled.c:", "locks -stacks"])
        assert "heap corruption" in browser.text("#checks")
