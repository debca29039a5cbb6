"""print, locals and dt: against gdb, and against what the programs are known to hold."""
import json
import re
import shutil
import struct

import pytest

from commands import replies, command, dump
from harness import PROGRAMS, SANITIZED, build, execute, fuzz
from waiter import waiting

LIBRARY = PROGRAMS / "variables_library.c"
UNSAVED = "in a register that is not saved for this frame"
NUMBERS = ["1 + 2 * 3 - 7 / 2 % 2", "-7 / 2", "-1 < 1u", "(1L << 40 | 0xf0 >> 4 ^ 3 & ~1)",
           "'a' + 1", "(char)300", "1.5 * 3", "(int)-2.7", "0 ? 1 : 2", "sizeof(long double)",
           "(unsigned short)-1"]
IN_C = ["first", "*head->next", "head->next->next->tag", "first.level * 2", "grid", "grid[1][2]", "*grid[1]", "many",
        "many[5]@4", "label", "ratio", "tiny", "precise", "is_on", "small + small", "colour", "GREEN", "rights",
        "compare", "&first.corners[1].y", "&many[9] - &many[2]", "head + 1", "sizeof first", "sizeof(struct node)",
        "*(Point *)&first.whole", "((struct node *)0)->corners + 1", "*secret", "own", "aligned_own", "library_own",
        "twin", "'variables_library.c'::twin", "head == &first && !nowhere", "$rsp", *NUMBERS]
IN_CXX = ["book", "both", "both.id", "box", "limit", "shop::limit", "shop::Cart::count", "priced->cents",
          "(shop::Priced *)&book", "(shop::Book *)priced", "(shop::Item *)right", "shop::State::paid", "numbers"]


def tell(answer):
    return answer.get("value") or answer.get("unknown") or answer["error"]


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", text)


def check(target, expected, *before):
    answers = replies(target, *before, *(f"print {text}" for text in expected))[len(before):]
    assert {text: without_addresses(tell(answer)) for text, answer in zip(expected, answers)} == expected


def frame_numbers(target):
    frames = replies(target, "bt")[0]["frames"]
    return {frame["function"].split("(")[0]: number for number, frame in enumerate(frames)
            if "/variables." in frame.get("file", "")}


def leaves(value):
    if value["type"].endswith("&"):
        return []
    parts = value.get("members", value.get("elements"))
    if parts is not None:
        return [leaf for part in parts for leaf in leaves(part)]
    if value.get("unknown") == UNSAVED:
        return [UNSAVED]
    text = value.get("value")
    if value["type"] == "float":
        return list(struct.unpack("f", struct.pack("f", float(text))))
    return [text and (int(text, 16) if text.startswith("0x") else float(text))]


def by_inquest(target, expressions):
    numbers = frame_numbers(target)
    lines = [line for number in numbers.values() for line in (f"frame {number}", "locals /xr")]
    answers = replies(target, *lines, *(f"print /xr {text}" for text in expressions))
    assert [answer for answer in answers if "error" in answer] == []
    frames = {name: {variable["name"]: leaves(variable) for variable in answer["arguments"] + answer["locals"]
                     if "hidden" not in variable} for name, answer in zip(numbers, answers[1::2])}
    return {"frames": frames, "values": dict(zip(expressions, map(leaves, answers[len(lines):])))}


def by_gdb(expressions, *target):
    done = execute(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-iex", "set auto-load python off",
                    *target, "-ex", "thread 1", "-x", PROGRAMS / "gdb_values.py"],
                   env={"EXPRESSIONS": json.dumps(expressions)})
    assert "\nRESULT " in done.stdout, done.stderr
    return json.loads(re.search(r"^RESULT (.*)", done.stdout, re.M)[1])


def assert_agreement(ours, theirs):
    """For a register that no callee has saved, gdb shows what it holds now."""
    def known(result):
        return {(function, name): value for function, variables in result["frames"].items()
                for name, value in variables.items()
                if any(leaf is not None for leaf in value) and UNSAVED not in ours["frames"][function].get(name, [])}

    assert ours["values"] == theirs["values"]
    assert known(ours) == known(theirs)
    assert len(ours["frames"]) >= 2 and known(ours)


def library(*flags):
    return build(LIBRARY, "-shared", "-fPIC", *flags, name="libvariables.so")


@pytest.fixture(scope="module")
def plain():
    """A process with a linked and a loaded library."""
    with waiting(library("-DOWN=loaded_own"), program=build("variables.c", "-O0", library())) as process:
        yield process


@pytest.fixture(scope="module")
def core(plain, tmp_path_factory):
    return dump(plain.pid, tmp_path_factory.mktemp("print") / "core")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0 -gdwarf-2 -no-pie"), ("gcc", "-O2 -gdwarf-4"), ("gcc", "-O2 -gdwarf-5"), ("clang", "-O0 -gdwarf-4"),
    ("clang", "-O2 -gdwarf-5"), ("g++", "-O2 -gdwarf-5"), ("clang++", "-O0 -gdwarf-4")])
def test_gdb_agrees(compiler, flags):
    source, more, expressions = ("variables.cc", ["-std=c++17"], IN_CXX) if "++" in compiler else \
        ("variables.c", [LIBRARY], IN_C)
    with waiting(program=build(source, *flags.split(), *more, compiler=compiler)) as process:
        assert_agreement(by_inquest(process.pid, expressions), by_gdb(expressions, "-p", process.pid))


def test_a_core_gives_the_same(plain, core):
    expressions = [text for text in IN_C if "::" not in text] + ["copied"]
    ours = by_inquest(core, expressions)
    assert ours == by_inquest(plain.pid, expressions)
    assert_agreement(ours, by_gdb(expressions, plain.args[0], core))


@pytest.mark.parametrize("compiler, flags, then", [
    ("gcc", "-gsplit-dwarf -gdwarf-4", "dwp -e program"), ("gcc", "-gsplit-dwarf", ""),
    ("clang", "-gsplit-dwarf -gdwarf-5", "llvm-dwp -e program -o program.dwp"), ("gcc", "-flto", ""),
    ("gcc", "-fdebug-types-section -gdwarf-4", ""),
    ("gcc", "", "cp program twin && dwz -m shared -M $PWD/shared program twin && "
                "objcopy --only-keep-debug --compress-debug-sections=zstd program apart && "
                "objcopy --strip-all --add-gnu-debuglink=apart program")])
def test_other_forms_of_debugging_information(tmp_path, compiler, flags, then):
    steps = [f"{compiler} -O2 -g -w {flags} -c {PROGRAMS}/variables.c {LIBRARY}",
             f"{compiler} -O2 -g {flags} -pthread variables.o variables_library.o -o program",
             then or "true", "rm *.dwo" if "dwp" in then else "true"]
    assert execute(["sh", "-c", " && ".join(steps)], cwd=tmp_path).returncode == 0
    with waiting(program=tmp_path / "program") as process:
        check(process.pid, {"count": "4", "lengths": "{0, 1, 4, 9}", "head->corners[1]": "{x = 3, y = -4}",
                            "*secret": "{code = 42}", "twin": "1", "'variables_library.c'::twin": "2", "own": "11",
                            "(enum colour)5": "GREEN"}, f"frame {frame_numbers(process.pid)['outer']}")


def test_how_values_read(core):
    check(core, {
        "first": '{tag = 97 \'a\', next = ADDRESS <last>, ready = 1, level = -3, wide = 78187493530, '
                 '{whole = 16909060, bytes = "\\004\\003\\002\\001"}, corners = {{x = 1, y = 2}, {x = 3, y = -4}}, '
                 'name = ADDRESS "first \\"one\\"\\n"}',
        "hostile": '"\\033[2J\\377 café"', "ratio": "0.1", "huge": str(1 << 100), "colour": "BLUE", "is_on": "true",
        "rights": "(READABLE | SHARED)", "(enum access)5": "5", "compare": "ADDRESS <by_address>",
        "&many[2]": "ADDRESS <many+0x8>", "/x first.level": "0x1d", "copied": "5",
        "many": "{" + ", ".join(map(str, range(200))) + ", ... 800 more}",
        "many[0]@300": "{" + ", ".join(map(str, range(300))) + "}", "long_text": 'ADDRESS "' + "x" * 1000 + '"...',
        "(char *)8": "0x8 <cannot read 0x8>", "nowhere && nowhere->tag": "false", "sizeof *nowhere->next": "48"})


def test_errors_name_their_cause(core):
    check(core, {
        "first.nose": "struct node has no field 'nose'; it has tag, next, ready, level, wide, whole, bytes, "
                      "corners, name",
        "*nowhere": "cannot show the struct node: cannot read 0x0", "nowhere->next->tag": "cannot read 0x8",
        "1 / 0": "division by zero", "1 +": "expected a value at the end", "&first.level": "a bit field has no address",
        "first + 1": "a number or a pointer is needed, not struct node", "Point": "'Point' is a type; 'dt' shows it",
        "main(1)": "functions cannot be called: no code is run in the target", "$foo": "there is no register $foo",
        "small = 1": "an expression cannot change anything", "(" * 200 + "1": "the expression is nested too deeply",
        "nothing": "no variable 'nothing' is known in this frame, or as a global",
        "(struct nothing *)0": "no type 'nothing' is known"})


def test_thread_locals(plain, core):
    for target in plain.pid, core:
        lines = ["print own", "print library_own", "print loaded_own"]
        told = replies(target, *lines, "thread 1", *lines)
        assert [tell(answer) for answer in told if "print" in answer["command"]] == [
            "11", "111", "thread-local, and this thread has no copy yet", "22", "222", "2222"]


def test_what_is_not_known_is_said(plain, tmp_path):
    mini = dump(plain.pid, tmp_path / "mini", "--mini")
    assert "the core does not hold" in tell(replies(mini, "print long_text[4000]")[0])
    with waiting(program=build("variables.c", "-O2", "-gdwarf-5", LIBRARY, compiler="gcc")) as process:
        check(process.pid, {"twin": "'twin' has 2 different definitions, in variables.c, variables_library.c; "
                                    "choose one, as in 'variables.c'::twin"})
        check(process.pid, {"result": "optimized out", "result + 1": "a value that is needed is optimized out",
                            "$rax": UNSAVED, "pair": "{first = 5, second = 20}", "passed": "9"},
              f"frame {frame_numbers(process.pid)['in_pieces']}")


def test_without_debugging_information(tmp_path):
    program = shutil.copy(build("variables.c", "-O2", "-gdwarf-5", LIBRARY, compiler="gcc"), tmp_path)
    assert execute(["strip", "--strip-debug", program]).returncode == 0
    with waiting(program=program) as process:
        answers = replies(process.pid, "print many", "print nothing", "print (int)copied", "print ((int *)&many)[7]")
    assert "its type is not known" in tell(answers[0]) and [tell(answer) for answer in answers[2:]] == ["5", "7"]
    assert all("build it with -g" in tell(answer) for answer in answers[:2])


def test_dt(core):
    bare, laid, words = replies(core, "dt struct node", "dt node head->next", "dq head->next")
    assert [(row.get("name", row["kind"]), row["offset"], row.get("size", row.get("bits")))
            for row in bare["members"]] == [
        ("tag", 0, 1), ("hole", 1, 7), ("next", 8, 8), ("ready", 16, 1), ("level", 16, 5), ("wide", 16, 40),
        ("hole", 21, 18), ("field", 24, 4), ("whole", 24, 4), ("bytes", 24, 4), ("corners", 28, 8), ("hole", 36, 4),
        ("name", 40, 8)]
    assert (bare["size"], bare["unused_bytes"], laid["members"][0]["value"]) == (48, 13, "122 'z'")
    assert laid["address"] in json.dumps(words) and "error" not in words
    text = command("inspect", core, "-c", f"dt struct node {laid['address'][2:]}").stdout
    assert "0x10.1  5 bits level: int = 7\n" in text


@pytest.mark.parametrize("compiler, flags", [("g++", "-O2 -gdwarf-5"), ("clang++", "-O0 -gdwarf-4")])
def test_classes_and_containers(compiler, flags):
    with waiting(program=build("variables.cc", *flags.split(), "-std=c++17", compiler=compiler)) as process:
        check(process.pid, {
            "*this": "{total = 42, alias = 42, self = @ADDRESS, state = paid}", "self.self.total + alias": "84",
            "limit": "10", "::limit": "20", "hidden": "12", "count": "3", "most": "99", "reason": '"brief"',
            "tries": "6", "priced": "ADDRESS <book+0x10> (a shop::Book)", "priced->pages": "320", "right->id": "1",
            "shelf_pointer": "ADDRESS <shelf>", "boxed->content": "{0, 0}", "shop::Box<unsigned long, 2>::made": "6",
            "lengthy": '"a text that is too long\\000for the object"', "view": '"a view"', "empty": "(size 0) {}",
            "numbers": "(size 3) {3, 1, 4}", "words": '(size 2) {"one", "two"}', "words[1][2]": "111 'o'",
            "thousand": "(size 1000) {7 <repeats 200 times>, ... 800 more}", "couple[1]": "6", "*shared": "8",
            "numbers[3]": "there is no element 3: the size is 3", "unique->pages": "320",
            "sizeof(std::vector<int>)": "24", "*(std::vector<std::string> *)&words": '(size 2) {"one", "two"}',
        }, f"frame {frame_numbers(process.pid)['shop::Cart::wait']}")
        assert replies(process.pid, "print *right")[0]["type"] == "shop::Both"


def test_fuzz(core, tmp_path):
    odd = ["(unsigned long (*)[2])&::a::b<c, 4>::d", "'\\x41' + .5e3f"]
    for number, texts in enumerate([IN_C[:17], IN_C[17:], odd]):
        (tmp_path / str(number)).write_text("\n".join(texts))
    done = execute([SANITIZED.parent / "fuzz_expression", 50, *tmp_path.iterdir()], env={"FUZZ_CORE": str(core)})
    assert (done.returncode, done.stdout) == (0, "153 runs\n"), done.stderr
    small = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    fuzz("variables", 20, build("variables.c", *small), build("variables.c", *small, "-gdwarf-4", compiler="clang"))
