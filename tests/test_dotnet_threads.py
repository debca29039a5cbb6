""".NET's locks, threads, exceptions, thread pool and async methods, and what analyze makes of them."""
import collections
import json
import re
import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from commands import command, dump
from harness import NAMESPACE, SANITIZED, execute, functions, line_in, marked_line, run
from managed import MAJORS, dotnet_dump, program, running
from troubles import SMALL_HEAP, SOURCE, analyze, ask, await_waits, kinds, troubles

STUCK = "Deadlock Mixed Locks Orphan Join Timed Writer Exceptions Hang Starve Finalizer".split()


def line(mark):
    return marked_line(SOURCE, None, mark)


def settled(major):
    wanted = {"monitor": 7, "mutex": 1, "rwlock": 1, "join": 1, "task": 4, "lock": 2 if major > 8 else 0}
    return lambda counts: all(counts[kind] == count for kind, count in wanted.items())


def examine(major, core):
    """The answers about one process with many troubles, live and from its core, and dotnet-dump's."""
    with running(troubles(major), *STUCK) as process:
        await_waits(process, major, settled(major))
        live = ask(process.pid, major, "locks", "threads")
        dump(process.pid, core)
        findings = analyze(process.pid, major)["findings"]
    ours = ask(core, major, "locks", "threads", "clrthreads -managedexception", "pe -nested", "syncblk -all",
               "threadpool -wi", "dumpasync", "dumpasync -coalesce", "dumpasync -stats", "dumpasync -type Fetch",
               "threadpool -ti -stat", "dumpasync -f -type Fetch", "clrthreads -special")
    threads = {thread.get("name"): thread for thread in ours["clrthreads -managedexception"]["threads"]}
    theirs = dotnet_dump(core, "clrthreads", "syncblk -all", "threadpool -wi -ti", "dumpasync",
                         f"setthread -t {threads['handler']['tid']}", "pe -nested -lines")
    return SimpleNamespace(live=live, ours=ours, theirs=theirs, findings=findings, threads=threads)


def number(address):
    return int(address, 16)


def check_locks(case, major):
    def waits(answer):
        return {waiter["name"]: (lock["kind"], lock.get("name"), lock.get("holder", {}).get("name", lock["held_by"]),
                                 "deadlock" in lock) for lock in answer["locks"] for waiter in lock["waiters"]}
    assert waits(case.live["locks"]) == waits(case.ours["locks"]) == {
        "transfer": ("monitor", "Shop.Accounts", "audit", True),
        "audit": ("monitor", "Shop.Ledger", "transfer", True),
        "native": ("monitor", "Shop.Stock", "managed", True),
        "managed": ("mutex", None, "native", True),
        "parent": ("join", None, "child", True),
        "child": ("monitor", "Shop.Mailbox", "parent", True),
        "patient": ("monitor", "System.Object", "hopeful", False),
        "hopeful": ("monitor", "System.Object", "patient", False),
        "heir": ("monitor", "Shop.Forgotten", "gone", False),
        "browser": ("rwlock", "System.Threading.ReaderWriterLockSlim", "gone", False),
        **({"left": ("lock", "System.Threading.Lock", "right", True),
            "right": ("lock", "System.Threading.Lock", "left", True)} if major > 8 else {})}


def check_threads(case):
    rows = re.findall(r"^ *(?:\d+|XXXX) +(\d+) +(\w+) (\w{16}) +(\w+) (\w+) .* Ukn ?(.*)$", case.theirs, re.M)
    ours = case.ours["clrthreads -managedexception"]["threads"]
    assert [(int(row[0]), number(row[1]), number(row[2]), number(row[3]), row[4]) for row in rows] == [
        (one["managed_id"], one.get("tid", 0), number(one["address"]), one["state"], one["gc_mode"]) for one in ours]
    assert all(one.get("role", "") in row[5] and one.get("exception_type", "") in row[5]
               and bool(row[5].strip()) == ("role" in one or "exception" in one) for row, one in zip(rows, ours))
    assert [case.threads[name]["locks"] for name in ("transfer", "heir", "handler")] == [1, 0, 0]
    special = {one["tid"]: one["kind"] for one in case.ours["clrthreads -special"]["special"]}
    assert case.threads["audit"]["tid"] not in special
    assert [special[one["tid"]] for one in ours if one.get("role") == "Finalizer"] == ["Finalizer"]
    for answer in case.live["threads"], case.ours["threads"]:
        named = {thread["name"]: thread for thread in answer["threads"]}
        assert named["audit"]["managed_id"] == case.threads["audit"]["managed_id"]
        assert named["audit"]["waits"].startswith("monitor 0x")
        assert (named["handler"]["exception"], named[".NET Finalizer"]["role"]) == (
            "System.AggregateException", "Finalizer")


def check_sync_blocks(case):
    rows = re.findall(r"^ +(\d+) (\w{16}) +(\d+) +(\d+) \w{16} .* (\w+) (\S+)$", case.theirs, re.M)
    assert [(int(row[0]), number(row[1]), int(row[2]), int(row[3]), number(row[4]), row[5]) for row in rows] == [
        (one["index"], number(one["address"]), one["monitor_held"], one["recursion"], number(one.get("object", "0")),
         one["type"]) for one in case.ours["syncblk -all"]["sync_blocks"]]
    assert {one["type"]: one.get("tid") for one in case.ours["syncblk -all"]["sync_blocks"]
            if one["type"] in ("Shop.Ledger", "Shop.Forgotten")} == {"Shop.Ledger": case.threads["transfer"]["tid"],
                                                                     "Shop.Forgotten": None}


def check_exceptions(case):
    last = case.ours["pe -nested"]
    order, timeout = last["inner"]
    [inner] = order["inner"]
    assert (order["message"], inner["message"]) == ("order 12 failed", "no digits in 'zwölf'")
    assert (line_in(order["frames"], SOURCE), line_in(inner["frames"], SOURCE)) == (line("outer"), line("inner"))
    assert timeout["type"] == "System.TimeoutException" and "frames" not in timeout
    blocks = re.findall(r"Exception object: (\w+)\nException type: +(\S+)(.*?)HResult: (\w+)", case.theirs, re.S)
    assert [(number(address), name, re.findall(r"@ (\d+)\]", trace), result)
            for address, name, trace, result in blocks] == [
        (number(one["address"]), one["type"], [str(frame["line"]) for frame in one["frames"]], one["hresult"])
        for one in [last, *last["nested"]]]


def check_thread_pool(case):
    pool = case.ours["threadpool -wi"]
    labels = {"workers": "Workers Total", "running": "Workers Running", "idle": "Workers Idle",
              "min": "Worker Min Limit", "max": "Worker Max Limit"}
    assert all(re.search(rf"^{label}: +{pool[key]}$", case.theirs, re.M) for key, label in labels.items())
    assert pool["queued"] > 30 and {number(item["address"]) for item in pool["work_items"]} == {
        number(address) for address in re.findall(r"^\[.+?\] +([0-9a-f]{12,}) ", case.theirs, re.M)}
    more = case.ours["threadpool -ti -stat"]
    assert {row["name"]: row["count"] for row in more["groups"]} == collections.Counter(
        item["type"] for item in pool["work_items"])
    assert [(row["transition"], str(row["goal"])) for row in more["changes"]] == re.findall(
        r"^ +-?\d+\.\d\d (\w+) +(\d+) ", case.theirs, re.M)


def check_awaits(case):
    frames = [re.findall(r"^ *(\w{16}) (\w{16}) \(.*?\) (\S+)$", stack, re.M) for stack in case.theirs.split("STACK ")]
    assert sorted([(number(address), number(table), name) for address, table, name in stack]
                  for stack in frames[1:]) == sorted(
        [(number(one["address"]), number(one["method_table"]), one["type"]) for one in stack["frames"]]
        for stack in case.ours["dumpasync"]["stacks"])
    gate, fetch = case.ours["dumpasync -coalesce"]["stacks"]
    assert (gate["count"], fetch["count"], len(case.ours["dumpasync -type Fetch"]["stacks"])) == (12, 4, 4)
    assert "semaphore" in gate["frames"][0] and fetch["awaiting"].endswith("YieldAwaiter")
    assert {re.search(r"<(\w+)>", row["type"])[1]: row["count"] for row in case.ours["dumpasync -stats"]["types"]} == {
        "Reserve": 12, "Checkout": 12, "Fetch": 4}
    fields = case.ours["dumpasync -f -type Fetch"]["stacks"][0]["frames"][0]["fields"]
    assert {row["name"]: row["value"] for row in fields}["<>1__state"] == str(fetch["frames"][0]["state"])


def check_findings(case, major):
    assert kinds(case.findings) == [*["deadlock"] * (4 if major > 8 else 3), *["orphaned-lock"] * 2,
                                    "blocked-finalizer", "starvation", "async-hang", *["contention"] * 2]
    found = {finding["kind"]: finding for finding in reversed(case.findings)}
    assert [line_in(one["frames"], SOURCE) for one in found["deadlock"]["evidence"]] == [line("monitor")] * 2
    assert re.match(r"the finalizer of Shop.Connection is blocked, with [1-9]", found["blocked-finalizer"]["verdict"])
    assert line_in(found["blocked-finalizer"]["evidence"][0]["frames"], SOURCE) == line("finalizer")
    assert found["starvation"]["verdict"].startswith("4 of the thread pool's 4 workers")
    assert line_in(found["starvation"]["evidence"][0]["frames"], SOURCE) == line("sync")
    assert found["async-hang"]["verdict"].startswith("12 async calls wait for System.Threading.SemaphoreSlim")
    assert re.search("<Reserve>.*<Checkout>", found["async-hang"]["evidence"][0]["text"])


@pytest.mark.parametrize("major", MAJORS)
def test_a_stuck_process_is_read_as_dotnet_dump_does_and_judged(major, tmp_path):
    case = examine(major, tmp_path / "core")
    check_locks(case, major)
    check_threads(case)
    check_sync_blocks(case)
    check_exceptions(case)
    check_thread_pool(case)
    check_awaits(case)
    check_findings(case, major)


@pytest.mark.parametrize("major", MAJORS)
def test_a_healthy_process_raises_no_alarm(major):
    with running(troubles(major), "Healthy") as process:
        analysis = analyze(process.pid, major)
        answers = ask(process.pid, major, "locks", "clrthreads")
    assert analysis["verdict"].startswith("healthy") and answers["locks"]["locks"] == []
    held = {thread.get("name"): thread["locks"] for thread in answers["clrthreads"]["threads"]}
    assert (held["keeper"], held["a consumer with a long name"]) == (1, 0)


@pytest.mark.parametrize("major", MAJORS)
def test_locks_and_signals_in_another_pid_namespace(major):
    wanted = {"pulse", "slim", "handle", "same handle", "audit", "transfer"}

    def awaited():
        locks = ask(pid, major, "locks -all")["locks -all"]["locks"]
        return {waiter["name"]: lock for lock in locks if "name" in lock for waiter in lock["waiters"]}

    with running(troubles(major), "Signals", "Deadlock", prefix=[*NAMESPACE, "--kill-child"]) as outer:
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        while not wanted <= set(waits := awaited()):
            continue
        answers = ask(pid, major, "clrthreads", "syncblk")
        tids = {(task / "comm").read_text().strip(): int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}
    assert (waits["pulse"]["kind"], waits["pulse"]["name"]) == ("condition", "Shop.Stock")
    assert (waits["slim"]["kind"], waits["slim"]["name"]) == ("event", "System.Threading.ManualResetEventSlim")
    assert waits["handle"]["kind"] == "event" and waits["handle"] == waits["same handle"]
    assert waits["audit"]["deadlock"] and waits["audit"]["holder"]["tid"] == tids["transfer"]
    assert {one.get("name"): one.get("tid") for one in answers["clrthreads"]["threads"]}["audit"] == tids["audit"]
    assert {one["type"]: one.get("tid") for one in answers["syncblk"]["sync_blocks"]}["Shop.Ledger"] == tids["transfer"]


@pytest.mark.parametrize("major, gc", [(8, {}), (10, {"DOTNET_gcServer": "1"})])
def test_a_failed_allocation_a_lock_held_across_an_await_and_a_throttle(major, gc):
    with running(troubles(major), "Across", "Throttle", "Exhaust", env={**SMALL_HEAP, **gc}) as process:
        await_waits(process, major, lambda counts: counts["rwlock"])
        findings = analyze(process.pid, major)["findings"]
    memory, throttle, hang = (finding for finding in findings if finding["kind"] != "growth")
    assert kinds([memory, throttle, hang]) == ["out-of-memory", "contention", "async-hang"]
    assert memory["verdict"].startswith("an allocation of 4,194,3")
    assert throttle["verdict"].startswith("10 async calls") and "2 that may hold it" in throttle["evidence"][1]["text"]
    assert "ReaderWriterLockSlim" in hang["verdict"] and any("<Reprice>" in one["text"] for one in hang["evidence"])


def test_a_web_service_raises_no_alarm_about_its_threads_idle_or_busy():
    answered, done = threading.Event(), threading.Event()

    def keep_asking():
        while not done.is_set():
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(process.greeting + "/sum").read()
            answered.set()

    with running(program("Service.cs", 10, "-optimize", web=True)) as process, ThreadPoolExecutor(4) as pool:
        idle = analyze(process.pid, 10)
        clients = [pool.submit(keep_asking) for _ in range(4)]
        try:
            assert answered.wait(60)
            busy = analyze(process.pid, 10)
        finally:
            done.set()
        assert [client.result() for client in clients] == [None] * 4
    assert idle["verdict"].startswith("healthy")
    assert not {"deadlock", "orphaned-lock", "contention", "blocked-finalizer", "starvation", "async-hang",
                "out-of-memory", "heap-corruption"} & set(kinds(busy["findings"]))
    assert all(check["made"] for check in busy["checks"] if check["name"] in ("the thread pool", "async hangs"))


def findings_at_death(major, trouble, folder):
    command("dump", "--on", "crash", "-o", folder / "core", "--", *troubles(major), trouble,
            env={**SMALL_HEAP, "DOTNET_EnableDiagnostics": "0"})
    return analyze(folder / "core", major)["findings"]


@pytest.mark.parametrize("major, trouble, name, mark", [
    (8, "Rethrow", "System.FormatException", "inner"), (9, "AsyncVoid", "System.FormatException", "inner"),
    (10, "Null", "System.NullReferenceException", "null")])
def test_an_unhandled_exception_stands_in_place_of_the_signal(major, trouble, name, mark, tmp_path):
    [finding] = findings_at_death(major, trouble, tmp_path)
    assert (finding["kind"], finding["verdict"].split(":")[0]) == ("unhandled-exception", name)
    assert line_in(finding["stacks"]["access"], SOURCE) == line(mark)
    if trouble == "Null":
        stack = ask(tmp_path / "core", major, "clrstack")["clrstack"]
        assert (line_in(stack["frames"], SOURCE), stack["end"]) == (line(mark), "whole")


def caught(major, trouble, *options, verb="catch"):
    return run(*troubles(major), trouble, verb=verb, options=options, inquest=SANITIZED,
               env={"DOTNET_EnableDiagnostics": "0"})


@pytest.mark.parametrize("major, verb, trouble, name, mark", [
    (8, "catch", "AsyncVoid", "System.FormatException", "inner"),
    (9, "catch", "Pooled", "System.FormatException", "inner"),
    (10, "run", "Finalized", "System.FormatException", "inner"),
    (10, "catch", "Null", "System.NullReferenceException", "null")])
def test_the_launcher_tells_where_an_unhandled_exception_was_thrown(major, verb, trouble, name, mark):
    done = caught(major, trouble, verb=verb)
    assert (done.finding["kind"], done.finding["verdict"].split(":")[0]) == ("unhandled-exception", name)
    assert line_in(done.finding["stacks"]["access"], SOURCE) == line(mark)
    assert done.status == 128 + signal.SIGABRT


def test_a_wrapped_exception_has_one_signature_in_its_record_and_its_core(tmp_path):
    finding = caught(10, "Waited", "--dump", "--out", tmp_path).finding
    [cause] = finding["evidence"]
    assert "FormatException" in cause["text"] and line_in(cause["frames"], SOURCE) == line("inner")
    [group] = json.loads(command("triage", tmp_path, "--json", "-").stdout)["causes"]
    assert group["count"] == 2
    assert re.search("AggregateException in .*; caused by .*FormatException in Shop.Troubles.Parse", group["cause"])


@pytest.mark.parametrize("major", MAJORS)
def test_a_managed_stack_overflow_is_called_so_and_has_its_recursion(major, tmp_path):
    reported = caught(major, "Overflow", "--dump", "--out", tmp_path).finding
    analyzed = analyze(*tmp_path.glob("*.core"), major)["findings"][0]
    for finding in reported, analyzed:
        assert finding["kind"] == "stack-overflow" and "ran out of stack" in finding["cause"]
        managed_names = [name for name in functions(finding["stacks"]["access"]) if name and name.startswith("Shop.")]
        assert set(managed_names[:2]) == {"Shop.Troubles.Descend(int depth)", "Shop.Troubles.Relay(int depth)"}
        assert managed_names[:10] == managed_names[:2] * 5


def test_an_unhandled_exception_in_createdumps_core_has_its_cause(tmp_path):
    execute([*troubles(10), "Order"], env={"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpType": "4",
                                           "DOTNET_DbgMiniDumpName": str(tmp_path / "core")})
    finding = analyze(tmp_path / "core", 10)["findings"][0]
    [cause] = finding["evidence"]
    assert finding["verdict"] == "Shop.OrderException: order 12 failed"
    assert "FormatException" in cause["text"] and line_in(cause["frames"], SOURCE) == line("inner")


@pytest.mark.parametrize("major, trouble", [(8, "FailFast"), (10, "Abort")])
def test_an_exception_that_is_being_handled_is_not_blamed_for_an_abort(major, trouble, tmp_path):
    assert kinds(findings_at_death(major, trouble, tmp_path)) == kinds(caught(major, trouble).findings) == ["crash"]
