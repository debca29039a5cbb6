"""Managed and native frames in one stack: in stacks, profile, clrstack, run and catch."""
import contextlib
import http.client
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import dotnets
from commands import answers, as_json, command, dump, stacks
from harness import AGENT, PROGRAMS, SANITIZED, build, functions, line_in, marked_line, run, run_bare
from managed import MAJORS, dotnet_dump, program, running
from waiter import named

SOURCE = "Frames.cs"
OPTIMIZED = {"DOTNET_TieredCompilation": "0"}


def line(mark):
    return marked_line(SOURCE, None, mark)


def own(frames):
    """The names of the program's own methods, without their parameters."""
    return [frame["function"].split("(")[0].removeprefix("Shop.").removeprefix("Program.") for frame in frames
            if frame.get("managed") and frame["function"].startswith("Shop.")]


def own_lines(frames):
    return [frame.get("line") for frame in frames if frame.get("file", "").endswith(SOURCE)]


def shell(target, major, *lines):
    return answers(target, *lines, options=["--dac", dotnets.framework(major)])


@pytest.fixture(scope="module", params=MAJORS)
def parked(request, tmp_path_factory):
    """What was seen of it alive, and what is left of it."""
    folder = tmp_path_factory.mktemp("parked")
    with running(program(SOURCE, request.param), "parked") as process:
        profile = as_json("profile", process.pid, "--probes", 4, "--interval", "10ms", "--keep", folder / "kept")
        live = stacks(process.pid)
        dump(process.pid, folder / "core")
    yield SimpleNamespace(major=request.param, live=live, profile=profile, core=folder / "core", kept=folder / "kept")
    shutil.rmtree(folder)


def test_stacks_merge_both_worlds(parked):
    threads = named(parked.live)
    assert {thread["end"] for thread in threads.values()} == {"whole"}
    assert {name: own_lines(threads[name]["frames"]) for name in ("Stock", "Sort", "Generate")} == {
        "Stock": [line("PARK"), line("HOLD"), line("STOCK")], "Sort": [line("PARK"), line("COMPARE"), line("SORT")],
        "Generate": [line("PARK"), line("GENERATE")]}
    assert own(threads["Recover"]["frames"]) == ["Park", "Recover", "Recover"]
    assert "Shop.Shelf<T>.Hold(T item, int count, double weight, string label, Point where, ref int counter)" in \
        functions(threads["Stock"]["frames"])
    assert "DynamicClass.Generated" in functions(threads["Generate"]["frames"])
    assert re.search(r"Compare\(.*qsort.*Sort\(\).*start_thread", str(functions(threads["Sort"]["frames"])))


def test_clrstack_has_the_frames_and_variables_that_dotnet_dump_has(parked):
    ours = shell(parked.core, parked.major, "clrstack -all -a")[0]["threads"]
    parts = re.split(r"^OS Thread Id: 0x(\w+)", dotnet_dump(parked.core, "clrstack -all -a"), flags=re.M)
    theirs = {int(tid, 16): text for tid, text in zip(parts[1::2], parts[2::2])}
    assert {thread["tid"] for thread in ours} == set(theirs) and len(ours) > 10
    for thread in ours:
        text = theirs[thread["tid"]]
        rows = re.findall(r"^([0-9A-F]{16}) ([0-9A-F]{16}) (?!\[).*?(?: @ (\d+)\])?$", text, re.M)
        frames = thread["frames"]
        assert [(int(frame["sp"], 16), frame.get("line", 0)) for frame in frames] == [
            (int(sp, 16), int(number or 0)) for sp, _, number in rows], thread["name"]
        assert [int(frame["address"], 16) for frame in frames if "file" in frame] == [
            int(ip, 16) for _, ip, number in rows if number]
        for frame in frames:
            for variable in frame.get("parameters", []) + frame.get("locals", []) if "file" in frame else []:
                assert f"{int(variable['address'], 16):016X}" in text.upper()


def test_variables_have_names_and_values(parked):
    frame = shell(parked.core, parked.major, "thread Stock", "clrstack -a")[1]["frames"]
    hold = next(one for one in frame if ".Hold(" in one["function"])
    values = {variable["name"]: variable.get("value") for variable in hold["parameters"] + hold["locals"]}
    assert values.items() >= {"this": "Shop.Shelf<Shop.Order>", "item": "Shop.Order", "count": "7", "weight": "2.5",
                              "label": '"fragile"', "where": "{X = 1, Y = 0, Z = 0}", "total": "7005",
                              "urgent": "true", "care": "Cold"}.items()
    assert "orders" in values and "ended" not in values
    done = command("inspect", parked.core, "--dac", dotnets.framework(parked.major), "-c", "thread Stock",
                   "-c", f"mdv {hold['frame']}", "-c", "clrstack -f", "-c", "mdv 999")
    assert re.search(r"PARAMETERS:\n(.*\n)* +count \(0x\w+\) = 7\n(.*\n)* +LOCALS:\n", done.stdout)
    assert re.search(rf"Frames.dll!Shop.Program.Stock\(\) \[.*Frames.cs @ {line('STOCK')}\]\n(.*\n)*.*libc.so.6!",
                     done.stdout)
    assert done.returncode == 1 and "no managed frame at or after #999" in done.stderr


def test_what_an_optimized_frame_has_lost_is_not_known():
    with running(program(SOURCE, 10, "-optimize"), "parked", env=OPTIMIZED) as process:
        frames = shell(process.pid, 10, "thread Relayed", "clrstack -p")[1]["frames"]
    relay = next(frame for frame in frames if ".Relay(" in frame["function"])
    assert {variable["name"]: variable.get("value") for variable in relay["parameters"][1:]} == {
        "early": "1234", "late": None}


def locks_of(profile):
    return {entry["title"]: [own(holder["frames"]) for holder in entry["holders"]] for entry in profile["entries"]
            if entry["activity"] == "lock"}


def test_profile_names_locks_and_their_holders_also_from_what_it_keeps(parked):
    expected = {"monitor on a System.Object in Shop.Program.Pay": [["Park", "Audit"]]}
    if parked.major > 8:
        expected["lock on a System.Threading.Lock in Shop.Program.Refund"] = [["Park", "Count"]]
    assert locks_of(parked.profile) == locks_of(as_json("profile", parked.kept)) == expected
    assert locks_of(as_json("profile", parked.core, "--dac", dotnets.framework(parked.major))) == expected
    assert all(own(stack["frames"]) for entry in parked.profile["entries"] if entry["activity"] in ("lock", "wait")
               for stack in entry["stacks"] if entry["kind"] != "processor")


def test_the_thread_that_listens_for_a_debugger_is_idle(tmp_path):
    listening = {"DOTNET_EnableDiagnostics": "1", "TMPDIR": str(tmp_path)}
    with running(program(SOURCE, 10), "parked", env=listening) as process:
        opens = []
        while not opens:
            entries = as_json("profile", process.pid, "--probes", 2, "--interval", "10ms", "--idle")["entries"]
            opens = [entry["activity"] for entry in entries if entry["title"].startswith("openat")]
    assert opens == ["idle"]


def test_without_a_dac_the_native_frames_remain_with_one_note(parked):
    result = stacks(parked.core, "--dac", PROGRAMS)
    frames = named(result)["Stock"]["frames"]
    assert "start_thread" in functions(frames) and not own(frames)
    assert [note.split(":")[0] for note in result["notes"]] == ["managed frames have no names"]


def test_managed_frames_are_found_without_the_file_of_libc(tmp_path):
    libc = next(word for word in Path("/proc/self/maps").read_text().split() if word.endswith("/libc.so.6"))
    content = bytearray(Path(libc).read_bytes())
    content[content.index(b"\x03\0\0\0GNU\0") + 8] ^= 0xff  # its build ID
    (tmp_path / "libc.so.6").write_bytes(content)
    with running(program(SOURCE, 10), "parked", env={"LD_LIBRARY_PATH": str(tmp_path)}) as process:
        dump(process.pid, tmp_path / "core")
    (tmp_path / "libc.so.6").unlink()
    frames = named(stacks(tmp_path / "core"))["Sort"]["frames"]
    assert own(frames) == ["Park", "Compare", "Sort"] and frames[0]["callers_missing"]


def test_no_caller_is_dropped_in_a_leaf_a_prologue_or_a_stub():
    with running(program(SOURCE, 10, "-optimize"), "spin", env=OPTIMIZED) as process:
        profile = as_json("profile", process.pid, "--probes", 100, "--interval", "1ms", "--thread", "Spin")
    seen = {tuple(own(stack["frames"])) for entry in profile["entries"] for stack in entry["stacks"]
            if stack["end"] == "whole"}
    assert len(seen) > 1 and seen <= {("Spin",), ("Middle", "Spin"), *((leaf, "Middle", "Spin") for leaf in (
        "Leaf", "Doubler.Next", "Halver.Next"))}
    cut = [stack["samples"] for entry in profile["entries"] for stack in entry["stacks"] if stack["end"] != "whole"]
    assert sum(cut) < 10


@contextlib.contextmanager
def under_load(address, path):
    """From when every client has had an answer."""
    answered, done, statuses = threading.Barrier(5), threading.Event(), set()

    def ask(connection):
        connection.request("GET", path)
        with connection.getresponse() as response:
            response.read()
            statuses.add(response.status)

    def keep_asking():
        with contextlib.closing(http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)) as connection:
            ask(connection)
            answered.wait()
            while not done.is_set():
                ask(connection)

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(keep_asking) for _ in range(4)]
        try:
            answered.wait(60)
            yield
        finally:
            done.set()
    assert [client.result() for client in clients] and statuses == {200}


def test_a_web_service_under_load_is_profiled_and_inspected():
    with running(program("Service.cs", 10, "-optimize", web=True)) as process, under_load(process.greeting, "/book"):
        profile = as_json("profile", process.pid, "--probes", 30, "--interval", "10ms")
        threads = shell(process.pid, 10, "clrstack -all")[0]["threads"]
    first = profile["entries"][0]
    assert first["title"] == "monitor on a Shop.Ledger in Shop.Ledger.Book"
    assert line_in(first["stacks"][0]["frames"], "Service.cs") == marked_line("Service.cs", None, "BOOK")
    assert own(first["holders"][0]["frames"])[:2] == ["Ledger.Flush", "Ledger.Book"]
    assert "Kestrel" in str(functions(first["stacks"][0]["frames"]))
    assert not any("LowLevelLifoSemaphore" in entry["title"] for entry in profile["entries"]
                   if entry["activity"] == "lock")
    assert any("Service.Main" in own(thread["frames"]) for thread in threads)


def surroundings(**more):
    library = build("frames_native.c", "-shared", "-fPIC", name="libnative.so")
    return {"LD_LIBRARY_PATH": str(library.parent), "DOTNET_EnableDiagnostics": "0", **more}


def launch(major, case, *flags, env=None, **options):
    return run(*program(SOURCE, major, *flags), case, env=surroundings(**env or {}), **options)


@pytest.mark.parametrize("major", MAJORS)
@pytest.mark.parametrize("verb", ["run", "catch"])
def test_a_null_reference_stays_a_managed_exception(verb, major):
    done = launch(major, "null", verb=verb)
    assert (done.status, done.stdout, done.json["findings"]) == (7, "caught\n", [])


@pytest.mark.parametrize("major", MAJORS)
def test_a_heap_error_shows_the_csharp_of_all_three_stacks(major, tmp_path):
    found = launch(major, "stale", options=["--guard=all", "--out", tmp_path]).finding
    assert found["kind"] == "use-after-free"
    assert {role: own_lines(frames) for role, frames in found["stacks"].items()} == {
        role: [line(mark), line("MISUSE")]
        for role, mark in dict(access="POKE", freed="DROP", allocated="MAKE").items()}
    assert f"Frames.cs:{line('DROP')}" in command("symbolize", *tmp_path.glob("*.json")).stdout


def test_leaks_through_one_native_function_are_told_apart_by_their_csharp():
    leaks = launch(10, "leak").leaks
    assert sorted((own(leak["stacks"]["allocated"]), leak["bytes"]) for leak in leaks) == [
        (["LoseOne", "Main"], 24), (["LoseTwo", "Main"], 24)]


def test_leaks_and_the_shell_name_the_csharp_of_native_blocks(tmp_path):
    with running(program(SOURCE, 10), "hoard", env=surroundings(LD_PRELOAD=str(AGENT))) as process:
        live = as_json("leaks", process.pid, "--top", 0)
        dump(process.pid, tmp_path / "core")
    for result in live, as_json("leaks", tmp_path / "core", "--top", 0):
        assert [line("ONE")] in [own_lines(one["stacks"]["allocated"])[:1] for one in result["findings"]]
    listed = shell(tmp_path / "core", 10, "heap native", "dumpheap -type LoseOne -min 24 -max 24")[1]
    [block] = listed["blocks"]
    shown = command("inspect", tmp_path / "core", "-c", "heap native", "-c", f"dumpobj {block['address']}").stdout
    assert f"Frames.cs:{line('ONE')}" in shown


def test_a_caller_that_the_frame_pointer_hides_is_said_to_be_missing():
    frames = launch(10, "relay", "-optimize", env=OPTIMIZED).leaks[0]["stacks"]["allocated"]
    at = next(i for i, frame in enumerate(frames) if ".Call(" in frame.get("function", ""))
    assert frames[at]["callers_missing"] and "Relay" not in own(frames)


def test_a_crash_has_the_compact_form_that_symbolize_reads():
    done = launch(10, "crash", verb="catch", inquest=SANITIZED)
    assert done.status == 128 + signal.SIGSEGV
    assert own_lines(done.finding["stacks"]["access"]) == [line("POKE"), line("MISUSE")]
    compact = re.search(r"^\.NET Crash Report.*?\n\n", done.stderr, re.M | re.S)[0]
    assert "Misuse" not in compact
    text = command("symbolize", "--symbols", program(SOURCE, 10)[1], input=compact).stdout
    assert re.findall(r"Frames.cs:(\d+)", text) == [str(line("POKE")), str(line("MISUSE"))]


@pytest.mark.parametrize("verb, case", [("catch", "crash"), ("run", "stale")])
def test_the_core_of_a_report_has_its_csharp_too(verb, case, tmp_path):
    options = ["--dump", "--out", tmp_path, *(["--guard=all"] if verb == "run" else [])]
    reported = launch(10, case, verb=verb, options=options).finding["stacks"]
    [core] = tmp_path.glob("*.core")
    analyzed = as_json("analyze", core)["findings"][0]["stacks"]
    assert own_lines(analyzed["access"]) == [line("POKE"), line("MISUSE")]
    assert list(map(own_lines, analyzed.values())) == list(map(own_lines, reported.values()))


def test_the_bare_agent_leaves_managed_frames_to_the_runtimes_own_report(tmp_path):
    settings = surroundings(DOTNET_DbgEnableMiniDump="1", DOTNET_EnableCrashReportOnly="1",
                            DOTNET_DbgMiniDumpName=str(tmp_path / "crash"))
    done = run_bare("env", *(f"{name}={value}" for name, value in settings.items()), *program(SOURCE, 10), "crash")
    assert done.returncode == -signal.SIGSEGV and "libnative.so" in done.stderr and "Misuse" not in done.stderr
    text = command("symbolize", tmp_path / "crash.crashreport.json", "--symbols", program(SOURCE, 10)[1]).stdout
    assert f"Frames.cs:{line('POKE')}" in text
