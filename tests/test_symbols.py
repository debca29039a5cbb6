"""Where native names and lines come from, and that they are the right ones."""
import json
import lzma
import os
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import pytest

import oracle
from debug_server import client, debuginfod
from harness import PROGRAMS, SANITIZED, build, execute, functions, fuzz, marked_line, run, run_bare


def tool(*command, **options):
    done = execute(command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def code_of(program, *names):
    return [hex(start + i) for start, size, name in oracle.functions(program) if not names or name in names
            for i in range(size)]


def symbolize(program, addresses, *options, **more):
    done = execute([SANITIZED, "symbolize", "--json", "-", "-e", program, *options], input="\n".join(addresses), **more)
    assert done.returncode == 0, done.stderr
    return {**json.loads(done.stdout), "stderr": done.stderr}


def places(result):
    return [tuple((frame.get("function"), frame.get("file"), frame.get("line")) for frame in answer["frames"])
            for answer in result["addresses"]]


def chains(result):
    return {tuple(functions(answer["frames"])) for answer in result["addresses"]}


def build_id(program):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", program))[1]


class Sample:
    """A build of a program in its own folder, and its answers while nothing has been taken from it."""

    def __init__(self, folder, *flags, compiler="gcc", source="inlines.c"):
        self.folder, self.symbols = folder / "built", folder / "symbols"
        self.folder.mkdir(parents=True)
        self.symbols.mkdir()
        self.program = self.folder / "program"
        tool(compiler, "-O2", "-g", *flags, "-c", PROGRAMS / "plugin.c", PROGRAMS / source, cwd=self.folder)
        tool(compiler, *flags, "plugin.o", Path(source).with_suffix(".o"), "-o", self.program, cwd=self.folder)
        self.addresses = code_of(self.program, "hidden", "exported", "main", "_ZN4shop4shipEi")
        self.expected = places(self.symbolize())
        assert max(map(len, self.expected)) >= 3

    def symbolize(self, *options, **more):
        return symbolize(self.program, self.addresses, *options, **more)

    def assert_whole(self, *options, **more):
        result = self.symbolize(*options, **more)
        assert (places(result), result["notes"]) == (self.expected, [])
        return result

    def strip(self, name="any-name"):
        tool("objcopy", "--only-keep-debug", self.program, self.symbols / name)
        tool("strip", self.program)
        return self.symbols / name


@pytest.fixture
def sample(tmp_path):
    return Sample(tmp_path)


@pytest.mark.parametrize("source, compiler, flags", [
    *(("stacks.c", "gcc", flags) for flags in [
        (), ("-gdwarf-2", "-O0"), ("-gdwarf-4", "-no-pie"), ("-gdwarf64",), ("-gz",), ("-gz=zlib-gnu",)]),
    *(("stacks.c", "clang", flags) for flags in [(), ("-gdwarf-4", "-ffunction-sections"), ("-flto",)]),
    ("stacks.c", "gcc", ("-flto",)), ("operators.cc", "g++", ()), ("scopes.cc", "clang++", ()),
    ("scopes.cc", "g++", ("-fdebug-types-section",)),
])
def test_llvm_symbolizer_agrees(source, compiler, flags):
    program = build(source, *flags, compiler=compiler)
    result = symbolize(program, sorted(set(oracle.sample_addresses(program, 1000))))
    assert (oracle.differences(program, result["addresses"]), result["notes"]) == ([], [])
    assert max(map(len, chains(result))) > 1


@pytest.mark.parametrize("target", ["aarch64-linux-android", "thumbv7a-linux-androideabi", "i686-linux-gnu"])
def test_other_processors(tmp_path, target):
    library = tmp_path / "library.so"
    tool("clang", f"--target={target}", "-O2", "-g", "-gz", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld",
         PROGRAMS / "inlines.c", "-o", library)
    addresses = code_of(library, "hidden", "exported")
    result = symbolize(library, addresses)
    assert oracle.differences(library, result["addresses"]) == [] and ("inner", "middle", "hidden") in chains(result)
    tool("llvm-strip", "--strip-debug", library)
    assert [answer[0][0] for answer in places(symbolize(library, addresses))] == [a[-1][0] for a in places(result)]


def test_an_object_file_is_refused(sample):
    assert execute([SANITIZED, "symbolize", "-e", sample.folder / "inlines.o", "0x10"]).returncode == 1


def test_the_system_s_debug_folder():
    libc = tool("gcc", "-print-file-name=libc.so.6").strip()
    debug = Path("/usr/lib/debug/.build-id/{:.2}/{}.debug".format(build_id(libc), build_id(libc)[2:]))
    if not debug.exists():
        pytest.skip("glibc's debug package is not installed")
    assert oracle.differences(debug, symbolize(libc, oracle.sample_addresses(debug, 300))["addresses"]) == []


@pytest.mark.parametrize("flags", [(), ("-gdwarf-4",), ("-flto",), ("-gsplit-dwarf", "-fdebug-types-section")])
def test_inlined_functions_have_their_scopes(flags):
    program = build("scopes.cc", *flags)
    found = chains(symbolize(program, code_of(program)))
    assert ("shop::(anonymous namespace)::Cart::Line::weigh", "shop::pack", "shop::ship(int)::{lambda}::operator()",
            "shop::ship(int)") in found
    assert ("plain_c",) in found


@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "gold"), ("clang", "bfd"), ("clang", "lld")])
def test_discarded_code_names_nothing(compiler, linker):
    program = build("inlines.c", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}", compiler=compiler)
    frames = {frame for answer in places(symbolize(program, code_of(program))) for frame in answer}
    assert {name for name, _, line in frames if line} == {"inner", "middle", "hidden", "exported", "main"}
    assert marked_line("inlines.c", None, "discarded") not in {line for _, _, line in frames}


def test_zstd(sample):
    tool("objcopy", "--compress-debug-sections=zstd", sample.program)
    assert "ZSTD" in tool("readelf", "-t", sample.program)
    sample.assert_whole()


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_split_dwarf(tmp_path, compiler, version, packer):
    sample = Sample(tmp_path, "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    assert sample.expected == Sample(tmp_path / "whole", f"-gdwarf-{version}", compiler=compiler).expected
    if packer:
        tool(packer, "plugin.dwo", "inlines.dwo", "-o", tmp_path / "package", cwd=sample.folder)
    sample.program = sample.folder.rename(tmp_path / "moved") / "program"
    sample.assert_whole()

    half = sample.program.with_name("inlines.dwo")
    half.rename(sample.symbols / "any-name")
    shutil.copy(half.with_name("plugin.dwo"), half)
    sample.assert_whole("--symbols", sample.symbols)
    lacking = sample.symbolize()
    assert chains(lacking) == {("hidden",), ("exported",), ("main",)}
    assert len(lacking["notes"]) == 1 and "needs inlines.dwo" in lacking["notes"][0]
    if packer:
        sample.assert_whole("--symbols", tmp_path / "package")
        (tmp_path / "package").rename(sample.program.with_suffix(".dwp"))
        sample.assert_whole()


@pytest.mark.parametrize("flags", [(), ("--dwarf-5",)])
def test_a_file_shared_by_dwz(tmp_path, flags):
    sample = Sample(tmp_path, source="scopes.cc")
    twin = shutil.copy(sample.program, sample.folder / "twin")
    tool("dwz", *flags, "--multifile", sample.folder / "shared", "--relative", sample.program, twin)
    sample.assert_whole()
    (sample.folder / "shared").rename(sample.symbols / "any-name")
    sample.assert_whole("--symbols", sample.symbols)
    shutil.copy(twin, sample.folder / "shared")
    lacking = sample.symbolize()
    assert re.fullmatch(r"some names .* without shared \(build ID \w+\).*", *lacking["notes"])
    for answer, whole in zip(places(lacking), sample.expected, strict=True):
        for (name, _, line), (right_name, _, right_line) in zip(answer, whole, strict=True):
            assert (name is None or name in right_name) and line in (None, right_line)


def test_minidebuginfo(tmp_path):
    sample = Sample(tmp_path, "-rdynamic")
    mini = sample.strip()
    tool("objcopy", "--strip-all", "--keep-symbol=hidden", mini)
    assert chains(sample.symbolize()) == {(), ("exported",), ("main",)}
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    tool("objcopy", f"--add-section=.gnu_debugdata={mini}", sample.program)
    result = sample.symbolize()
    assert chains(result) == {("hidden",), ("exported",), ("main",)} and "has no line numbers" in result["notes"][0]


def test_symbols_are_found_by_content(sample):
    debug = sample.strip()
    shutil.copy(build("inlines.c", "-O1"), sample.symbols / "program.debug")
    shutil.copy(sample.program, sample.symbols / "a-stripped-copy")
    (sample.symbols / "cut-short").write_bytes(sample.program.read_bytes()[:100])
    (sample.symbols / "loop").symlink_to(sample.symbols)
    os.mkfifo(sample.symbols / "pipe")
    sample.assert_whole("--symbols", sample.symbols)
    debug.unlink()
    result = sample.symbolize("--symbols", sample.symbols)
    assert chains(result) == {()} and build_id(sample.program) in result["notes"][0]


def test_a_debug_link_without_a_build_id(tmp_path):
    sample = Sample(tmp_path, "-Wl,--build-id=none")
    debug = sample.strip("program.debug")
    tool("objcopy", f"--add-gnu-debuglink={debug}", sample.program)
    debug = debug.rename(sample.symbols / "renamed")
    sample.assert_whole("--symbols", sample.symbols)
    (sample.folder / ".debug").mkdir()
    debug = debug.rename(sample.folder / ".debug" / "program.debug")
    sample.assert_whole()
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert chains(sample.symbolize()) == {()}


def test_damage_is_reported(sample):
    tool("objcopy", f"--dump-section=.debug_line={sample.symbols / 'lines'}", sample.program)
    (sample.symbols / "lines").write_bytes((sample.symbols / "lines").read_bytes()[:-9])
    tool("objcopy", f"--update-section=.debug_line={sample.symbols / 'lines'}", sample.program)
    result = sample.symbolize()
    assert ("inner", "middle", "hidden") in chains(result) and "is damaged" in result["notes"][0]
    assert not any(line for answer in places(result) for _, _, line in answer)


def test_fuzz(tmp_path):
    small = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    split = Sample(tmp_path, "-gsplit-dwarf", compiler="clang")
    tool("llvm-dwp", "inlines.dwo", "-o", "package", cwd=split.folder)
    fuzz("elf", 400, build("scopes.cc", *small), build("scopes.cc", *small, "-gdwarf-4", "-gz"),
         build("scopes.cc", *small, compiler="clang++"), split.folder / "inlines.dwo", split.folder / "package")


def rewrite(log, *options, **more):
    done = execute([SANITIZED, "symbolize", *options], input=log, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_module_known_only_by_name(sample):
    log = f"/elsewhere/program(+{code_of(sample.program, 'exported')[1]})[0x5555555551a0]\n"
    assert "exported" not in rewrite(log)
    shutil.copy(sample.program, sample.symbols)
    assert re.search("exported.*unverified", rewrite(log, "--symbols", sample.symbols, "--symbols", sample.folder))
    shutil.copy(build("inlines.c", "-O1"), sample.symbols / "program")
    text = rewrite(log, "--symbols", sample.symbols, "--symbols", sample.folder)
    assert "inlines.c" not in text and "neither is used" in text and build_id(sample.program) in text


@pytest.mark.parametrize("path, found", [("libc.so.6", True), ("/another/system/libc.so.6", False)])
def test_only_a_bare_name_is_taken_for_a_library_of_this_system(path, found):
    exported = tool("nm", "-D", tool("gcc", "-print-file-name=libc.so.6").strip())
    address = 0x7f0000000010 + int(re.search(r"(\w+) T getenv@", exported)[1], 16)
    assert ("unverified" in rewrite(f"{path}(getenv+0x10)[{address:#x}]\n")) == found


def test_a_copy_without_a_build_id(tmp_path):
    program = Path(shutil.copy(build("bugs.c", "-Wl,--build-id=none"), tmp_path))
    os.utime(program, ns=(0, 1_500_000_000_123_456_789))
    run_bare(program, "freed_read", options=f"--guard=all --out {tmp_path}/records")
    (tmp_path / "copies").mkdir()
    copy = program.rename(tmp_path / "copies" / "bugs")

    def text(time):
        os.utime(copy, ns=(0, time))
        return rewrite("", "--symbols", copy.parent, tmp_path / "records")

    exact, rounded, other = map(text, (1_500_000_000_123_456_789, 1_500_000_000 * 10 ** 9, 1_600_000_000 * 10 ** 9))
    assert "bugs.c:" in exact and "unverified" not in exact
    assert "bugs.c:" in rounded and "unverified" in rounded
    assert "bugs.c:" not in other and "its time is not that of the file that was loaded" in other


@pytest.fixture
def silent_server():
    """The kernel accepts its connections, and nothing answers them."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def count_connections(server):
    server.setblocking(False)
    count = 0
    with suppress(BlockingIOError):
        while True:
            server.accept()[0].close()
            count += 1
    return count


def test_debuginfod(tmp_path, sample):
    program = shutil.copy(build("bugs.c"), tmp_path)
    tool("objcopy", "--only-keep-debug", program, sample.symbols / "bugs.debug")
    tool("strip", program)
    with debuginfod(sample.symbols, build_id(program)) as port:
        environment = client(tmp_path, port)
        result = run(program, "freed_read", env=environment)
        assert result.finding["stacks"]["access"][0]["line"] == marked_line("bugs.c", "freed_read", "access")
        assert "inquest: asking debuginfod for the symbols of bugs, for at most 30 s\n" in result.stderr
        tool("strip", sample.program)
        assert "(debuginfod does not have it)" in sample.symbolize(env=environment)["notes"][0]
    cached = symbolize(program, code_of(build("bugs.c"), "freed_read"), env=environment)
    assert ("freed_read",) in chains(cached) and cached["stderr"] == ""


def test_a_file_of_another_build_from_debuginfod_is_not_used(tmp_path, sample, silent_server):
    sample.strip()
    cached = tmp_path / "cache" / build_id(sample.program) / "debuginfo"
    cached.parent.mkdir(parents=True)
    shutil.copy(build("inlines.c", "-O1"), cached)
    result = sample.symbolize(env=client(tmp_path, silent_server.getsockname()[1]))
    assert chains(result) == {()} and "is not its debug file" in result["notes"][0]


def test_a_server_that_never_answers_is_given_up(tmp_path, sample, silent_server):
    cached = tmp_path / "cache" / build_id(sample.program) / "debuginfo"
    cached.parent.mkdir(parents=True)
    shutil.copy(sample.program, cached)
    ids = ["11" * 20, "22" * 20, "33" * 20, build_id(sample.program)]
    offset = code_of(sample.program, "exported")[1]
    log = "".join(f"    #{i} 0x7f0000001000  (/gone/lib{i}.so+{offset}) (BuildId: {id})\n" for i, id in enumerate(ids))
    text = rewrite(log, env=client(tmp_path, silent_server.getsockname()[1], DEBUGINFOD_MAXTIME="2"))
    assert text.count("time limit of 2 s ran out") == 3 and "exported" in text
    assert count_connections(silent_server) <= 1 and text.count("asking debuginfod") <= 1
    assert not list((tmp_path / "cache").glob("[123]" * 40 + "/debuginfo")), "it must not be remembered as missing"
