"""The commands that show code: on files, processes and cores, against objdump, readelf and gdb."""
import os
import re
import signal
import xml.etree.ElementTree
from pathlib import Path

import pytest

import dotnets
from commands import replies, command, dump
from harness import INQUEST, build, execute, marked_line
from managed import MAJORS, program, running
from waiter import await_status, gdb, waiting

LIBC = os.path.realpath("/lib/x86_64-linux-gnu/libc.so.6")
GREETING = 'Hello, "world"!\n\x1b[31m'
BUILDS = {"gcc": ("g++",), "gcc-fixed": ("g++", "-fno-pie", "-no-pie"), "gcc-O0": ("g++", "-O0"),
          "gcc-got": ("g++", "-fno-plt", "-fcf-protection"), "clang": ("clang++", "-fuse-ld=lld"),
          "clang-fixed": ("clang++", "-fno-pie", "-no-pie")}


def built(name="gcc", *more):
    return build("code.cc", *BUILDS[name][1:], *more, compiler=BUILDS[name][0])


def addresses(rows):
    return [int(row["address"], 16) for row in rows]


def edges(graph, kind):
    return [edge for block in graph["blocks"] for edge in block["edges"] if edge["kind"] == kind]


def named(rows):
    return {row.get("name"): row for row in rows}


def shape(graph):
    return [(block["address"], block.get("exit"), block["edges"]) for block in graph["blocks"]]


def test_every_function_of_libc_has_the_boundaries_of_objdump_and_a_graph():
    """objdump shows fwait and the x87 instruction after it as one."""
    listing = execute(["objdump", "-dwz", LIBC]).stdout
    theirs = set()
    for address, fused in re.findall(r"^ +(\w+):\t(9b d)?", listing, re.M):
        theirs |= {int(address, 16), int(address, 16) + bool(fused)}
    frames = execute(["readelf", "-wN", "-wf", LIBC]).stdout
    ranges = [(int(start, 16), int(end, 16)) for start, end in re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", frames)]
    # The frame of a signal's return starts a byte early, within padding.
    ranges = [(start, end) for start, end in ranges if start in theirs]
    assert len(ranges) > 3000
    results = replies(LIBC, *(f"{verb} 0x{start:x}" for start, _ in ranges for verb in ("u -plain", "cfg")),
                      inquest=INQUEST)
    assert [result for result in results if "error" in result] == []
    for (start, end), code, graph in zip(ranges, results[::2], results[1::2], strict=True):
        ours = addresses(code["instructions"])
        assert start in ours and theirs.issuperset(ours), code["command"]
        last = max(address for address in ours if start <= address < end)
        assert theirs.intersection(range(start, last + 1)).issubset(ours), code["command"]
        assert all(row["text"] != "(no instruction)" for row in code["instructions"])
        blocks = {block["address"] for block in graph["blocks"]}
        assert graph["entry"] in blocks
        for block in graph["blocks"]:
            assert (block["edges"] or block["exit"]) and all(edge["to"] in blocks for edge in block["edges"])
    assert sum("table" in block for graph in results[1::2] for block in graph["blocks"]) > 50


@pytest.mark.parametrize("name", BUILDS)
def test_each_compilers_code_is_named_and_its_switch_and_handler_are_found(name):
    code, literals, switch, handler = replies(built(name), "u greet", "literals greet", "cfg choose", "cfg guarded")
    call = next(row for row in code["instructions"] if re.search(r"call \[?puts@(plt|got)", row["text"]))
    assert call["line"] == marked_line("code.cc", None, "greeting")
    assert any("[counter]" in row["text"] for row in code["instructions"])
    assert {row.get("text", row["operand"]) for row in literals["literals"]} == {GREETING, "2.75", hex(123456)}
    table, = [block for block in switch["blocks"] if "table" in block]
    assert "inferred" not in table and [edge["indexes"] for edge in table["edges"]] == "0 1-2 3 4 5 6 7".split()
    exits = {block["address"]: block.get("exit") for block in switch["blocks"]}
    assert exits[table["edges"][5]["to"]] == "never returns" and "unknown target" not in exits.values()
    assert edges(handler, "exception") and not any("no_way_in" in block for block in handler["blocks"])


def test_stripped_code_has_the_same_graph_and_no_invented_name(tmp_path):
    whole, = replies(built(), "cfg guarded")
    assert execute(["strip", built(), "-o", tmp_path / "stripped"]).returncode == 0
    bare, by_name = replies(tmp_path / "stripped", f"cfg {whole['entry']}", "cfg guarded")
    assert "function" not in bare and shape(bare) == shape(whole) and any("cold" in block for block in bare["blocks"])
    assert "no function is called" in by_name["error"]


def test_a_file_answers_what_it_can_and_refuses_the_rest():
    data, zero, rivals, chosen, regions, *refused = replies(
        built(), "print counter", "print rate", "u twice", "u 'twice(double)'", "codeheap main", "bt", "dumpheap",
        "context", "dump", "stop")
    assert (data["value"], zero["value"]) == ("42", "0")
    assert "twice(int) at 0x" in rivals["error"] and chosen["function"] == "twice(double)"
    symbols = re.findall(r"^(\w+) (\w+) [tT] (\w+)$", execute(["nm", "-S", built()]).stdout, re.M)
    listed = {int(row["address"], 16): row["size"] for row in regions["functions"]}
    assert symbols and all(listed[int(start, 16)] == int(size, 16) for start, size, _ in symbols)
    assert all("needs a process or a core" in answer["error"] for answer in refused)


def test_functions_go_by_the_names_that_people_and_listings_write():
    names = ["Cart::~Cart", "Cart::operator<", "Cart::label", "Cart::weigh", "'Cart::weigh<long unsigned int>'",
             "Article::price"]
    with waiting(program=built("gcc", "-Wl,-z,now")) as process:
        *found, copy, clock, whole = replies(process.pid, *(f"u {name}" for name in names), "u memcpy", "u time",
                                             "u greet")
        second = whole["instructions"][1]["address"]
        bias = int(Path(f"/proc/{process.pid}/maps").read_text().split("-")[0], 16)
        places = replies(process.pid, f"u greet+{int(second, 16) - int(whole['entry'], 16):#x} 1",
                         f"u {Path(whole['module']).name}+{int(second, 16) - bias:#x} 1")
    assert [re.search(r"::([~\w]+)", answer["function"])[1] for answer in found] == [
        "~Cart", "operator", "label", "weigh", "weigh", "price"]
    assert "resolver" in copy and clock["module"] == "linux-vdso.so.1"
    assert [[row["address"] for row in place["instructions"]] for place in places] == [[second], [second]]


def test_a_nameless_pointer_to_a_function_is_not_taken_for_the_got(tmp_path):
    assert execute(["objcopy", "--strip-symbol=hook", built(), tmp_path / "bare"]).returncode == 0
    with waiting(program=tmp_path / "bare") as process:
        hook = replies(process.pid, "relocs through_hook")[0]["references"][0]
    assert hook["remark"] == "now points to greet" and "through" not in hook and "name" not in hook


def test_builds_are_compared_without_their_addresses():
    other = built("gcc", "-DLIMIT=7")
    changed, same, alone = replies(built(), f"compare choose {other}", f"compare {other}!guarded guarded",
                                   "compare main")
    assert [(row["left"][-5:], row["right"][-3:]) for row in changed["rows"] if not row["same"]] == [("0x3e8", "0x7")]
    assert same["different"] == 0 and len(same["rows"]) > 10 and "only one body" in alone["error"]


def test_a_targets_text_stays_text_in_a_picture(tmp_path):
    name, hostile = '</font>"\\N&amp;]]>\x1b$(x)', tmp_path / "hostile"
    assert execute(["objcopy", f"--redefine-sym=counter={name}", built(), hostile]).returncode == 0
    done = command("inspect", hostile, "-c", f"cfg greet -o {tmp_path}/a.svg", "-c", "u greet", "-c", "relocs greet")
    assert done.returncode == 0 and "\x1b" not in done.stdout, done.stderr
    picture = xml.etree.ElementTree.parse(tmp_path / "a.svg").getroot()
    assert name.replace("\x1b", "\\x1b") in "".join(picture.itertext())
    done = command("inspect", hostile, "-c", f"cfg choose -o '{tmp_path}/b c.png'", env={"PATH": str(tmp_path)})
    assert not (tmp_path / "b c.png").exists()
    assert execute(["sh", "-c", done.stdout.split("run: ")[1]]).returncode == 0
    assert (tmp_path / "b c.png").read_bytes().startswith(b"\x89PNG")


def test_a_process_and_its_core_show_bindings_the_current_instruction_and_stacks(tmp_path):
    lines = ["relocs main", "relocs greet", "u strlen", "u", "context", "~1s", "context", "codeheap"]
    preload = ["env", f"LD_PRELOAD={build('own_malloc.c', '-shared', '-fPIC')}"]
    with waiting(program=built("gcc", "-Wl,-z,lazy"), prefix=preload) as process:
        live = replies(process.pid, *lines)
        dump(process.pid, tmp_path / "core")
        theirs = gdb("-p", process.pid, "-ex", "p/x $pc", "-ex", "p/x *(long *)&'strlen@got.plt'")
        pc, chosen = re.findall(r"= (0x\w+)", theirs)
        maps = Path(f"/proc/{process.pid}/maps").read_text()
    for main, greet, strlen, current, first, _, second, regions in live, replies(tmp_path / "core", *lines):
        bound = named(main["references"])
        assert bound["malloc"]["interposed"] and "over libc.so.6" in bound["malloc"]["remark"]
        assert "interposed" not in bound["pthread_create"] and bound["pthread_create"]["module"] == LIBC
        assert named(greet["references"])["puts"]["remark"] == "not bound yet"
        assert strlen["entry"] == bound["strlen"]["address"] == chosen != strlen["resolver"]
        assert [row["address"] for row in current["instructions"] if "current" in row] == [pc]
        assert re.search(rf"-{first['stack']['end'][2:]} .*\[stack\]", maps)
        assert f"{second['guard']['start'][2:]}-{second['guard']['end'][2:]} ---p" in maps
        assert 200 << 10 < second["headroom"] < 256 << 10 and second["headroom"] + second["used"] <= 256 << 10
        assert sum(row["mappings"] for row in regions["regions"]) >= maps.count(" r-xp ")
    assert "headroom" in live[4]


def test_bytes_that_differ_from_the_file_are_flagged():
    with waiting(program=built()) as process:
        before, = replies(process.pid, "u greet")
        places = addresses(before["instructions"])
        os.kill(process.pid, signal.SIGSTOP)
        await_status(process.pid, "State", "T")
        with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), b"\xc3", places[1])
            os.pwrite(memory.fileno(), b"\xcc", places[2])
        after, = replies(process.pid, "u greet")
    patch, trap = [row for row in after["instructions"] if "changed" in row]
    assert (patch["text"], trap["text"], trap["bytes"][:2]) == ("ret", before["instructions"][2]["text"], "cc")
    assert set(addresses(after["instructions"])) == {*places, places[1] + 1}


@pytest.mark.parametrize("major", MAJORS)
def test_managed_code_is_shown_in_each_tier_live_and_in_a_core(major, tmp_path):
    lines = [*(f"{verb} Shop.Order.Total" for verb in ("codeversions", "u", "literals", "cfg")),
             "cfg Shop.Order.Guarded", "compare Shop.Order.Total", "relocs System.Console.ReadLine", "codeheap",
             "runtime", "u Shop.Order.Weigh", "u 'Shop.Order.Weigh(string'", "u Shop.Order.Never",
             "relocs Shop.Order.Main", "codeversions Shop.Box`1.Show", "codeversions Shop.Order.Wrap",
             "codeversions Shop.Order+<>c.<Main>b__8_0"]
    with running(program("Tiers.cs", major, "-optimize")) as process:
        while replies(process.pid, lines[1])[0].get("tier") != "OptimizedTier1":
            pass  # the runtime tells of new code just before it puts that to use
        live = replies(process.pid, *lines)
        heap = next(row for row in live[7]["regions"] if row["kind"] == "JIT")
        methods, = replies(process.pid, f"codeheap {heap['start']}")
        dump(process.pid, tmp_path / "core")
    assert {row["code"] for row in live[0]["versions"]} <= {row["address"] for row in methods["functions"]}
    for results in live, replies(tmp_path / "core", *lines, options=["--dac", dotnets.framework(major)]):
        versions, code, literals, switch, handler, tiers, precompiled, regions, runtime = results[:9]
        rivals, chosen, never, main, of_type, of_method, closure = results[9:]
        assert [versions["versions"][i]["tier"] for i in (0, -1)] == ["QuickJitted", "OptimizedTier1"]
        load = next(row for row in code["instructions"] if row.get("comment") == '"Hello, world!"')
        assert load["line"] == marked_line("Tiers.cs", None, "greeting")
        assert any("Shop.Order.Weigh(string label)" in row["text"] for row in code["instructions"])
        assert {row["text"] for row in literals["literals"] if row["kind"] == "string"} == {"Hello, world!", "five"}
        assert len(edges(switch, "table")) >= 5 and any("handler" in block for block in handler["blocks"])
        assert tiers["left"]["tier"] == "QuickJitted" and 0 < tiers["different"] < len(tiers["rows"])
        assert precompiled["tier"] == "ReadyToRun" and precompiled["references"]
        assert {row["kind"] for row in regions["regions"]} >= {"native", "precompiled", "JIT", "stubs"}
        assert runtime["version"].startswith(f"{major}.") and runtime["collector"]["mode"] == "workstation"
        assert "Weigh(int grams)" in rivals["error"] and chosen["size"] and "no code" in never["error"]
        assert {"Shop.Order.Guarded(int kind)", "System.Console.ReadLine()"} <= set(named(main["references"]))
        assert {row["name"] for row in of_type["versions"]} == {
            "Shop.Box<System.Int32>.Show()", "Shop.Box<System.__Canon>.Show()"}
        assert all(len(answer["versions"]) == 1 and answer["versions"][0]["size"] for answer in (of_method, closure))
