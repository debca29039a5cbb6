"""Names and lines of .NET methods, from assemblies that the real SDK built, with .NET's own readers as the judges."""
import fcntl
import hashlib
import json
import os
import re
import shutil
import struct
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from commands import stacks
from harness import BUILT, PROGRAMS, SANITIZED, execute, fuzz, marked_line

# The configuration and properties of each build of Shop.cs. An x64 assembly is PE32+, and the others are PE32.
BUILDS = {
    "debug": ("Debug", ""),
    "release": ("Release", "<PlatformTarget>x64</PlatformTarget>"),
    "embedded": ("Release", "<DebugType>embedded</DebugType>"),
}
QUIET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1"}


def dotnet(*words, **options):
    done = execute(["dotnet", *words], env=QUIET, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_project(folder, source, version, properties="", items=""):
    folder.mkdir(exist_ok=True)
    shutil.copy(PROGRAMS / f"{source}.cs", folder)
    (folder / f"{folder.name}.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><UseAppHost>false</UseAppHost>'
        f"<TargetFramework>net{version}.0</TargetFramework><AssemblyName>{source}</AssemblyName><OutDir>out</OutDir>"
        f"<PackageId>{folder.name}</PackageId><AllowUnsafeBlocks>true</AllowUnsafeBlocks>"
        f"<EnableNETAnalyzers>false</EnableNETAnalyzers><EmbedUntrackedSources>false</EmbedUntrackedSources>"
        f"{properties}</PropertyGroup><ItemGroup>{items}</ItemGroup></Project>")


@pytest.fixture(scope="module")
def built():
    """One run of the SDK builds everything, for all workers."""
    if not shutil.which("dotnet"):
        pytest.skip("dotnet is not installed")
    version = dotnet("--version")
    sources = [(PROGRAMS / name).read_text() for name in ("Shop.cs", "Judge.cs")]
    root = BUILT / hashlib.sha256(repr((version, BUILDS, sources)).encode()).hexdigest()[:12]
    root.mkdir(parents=True, exist_ok=True)
    with open(root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "done").exists():
            major, references = version.split(".")[0], ""
            for name, (configuration, properties) in BUILDS.items():
                write_project(root / name, "Shop", major, properties)
                references += (f'<ProjectReference Include="../{name}/{name}.csproj" ReferenceOutputAssembly="false" '
                               f'Private="false" SetConfiguration="Configuration={configuration}"/>')
            write_project(root / "judge", "Judge", major, items=references)
            dotnet("build", "--disable-build-servers", "--source", root, cwd=root / "judge")
            (root / "done").touch()
    return root


@dataclass
class Shop:
    dll: Path
    pdb: Path
    seen: list  # by the runtime

    @property
    def mvid(self):
        return self.seen[0]["mvid"]

    @property
    def pdb_guid(self):
        pdb = self.pdb.read_bytes()
        at = streams_of(pdb)["#Pdb"][0]
        return str(uuid.UUID(bytes_le=pdb[at:at + 16]))

    def symbolize(self, *folders, **options):
        options.setdefault("module", f"Shop.dll {{{self.mvid}}}")
        return symbolize([(frame["token"], frame["il"]) for frame in self.seen], *folders, **options)

    def assert_resolved(self, result):
        assert (result.places, result.notes) == ([place_of(frame) for frame in self.seen], [])

    def assert_only_named(self, result):
        assert result.places == [(frame["function"], None, None) for frame in self.seen]


@pytest.fixture(scope="module")
def shops(built):
    def run(out):
        return Shop(out / "Shop.dll", out / "Shop.pdb", [*map(json.loads, dotnet(out / "Shop.dll").splitlines())])

    return {name: run(built / name / "out") for name in BUILDS}


@pytest.fixture
def shop(shops):
    return shops["debug"]


def place_of(frame):
    return frame.get("function"), frame.get("file") or None, frame.get("line") or None


@dataclass
class Result:
    frames: list
    notes: list

    @property
    def places(self):
        return [place_of(frame) for frame in self.frames]

    def assert_note(self, *parts):
        assert len(self.notes) == 1 and all(str(part) in self.notes[0] for part in parts), self.notes

    def assert_refused(self, *parts):
        assert set(self.places) == {(None, None, None)}
        self.assert_note(*parts)


def symbolize_text(text, *folders, **options):
    done = execute([SANITIZED, "symbolize", "--json", "-", *(f"--symbols={folder}" for folder in folders)], input=text,
                   **options)
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    frames = [frame for report in result["reports"] for stack in report["stacks"] for frame in stack["frames"]]
    return Result(frames, result["notes"])


def symbolize(frames, *folders, module, **options):
    """Frames are pairs of token and IL offset. A module without an MVID is given as if the table had been full."""
    where, table = ("[0]", f"modules:\n  [0] {module}\n") if "{" in module else (f"(in {module})", "")
    lines = [f"  #{number % 100:02} {where} {token:#x}" + ("" if il is None else f" {il:#x}") + "\n"
             for number, (token, il) in enumerate(frames)]
    reports = [".NET Crash Report v1.0.0\n--- thread 0x1 (crashed) ---\n" + "".join(lines[at:at + 100]) + "\n" + table
               for at in range(0, len(lines), 100)]
    result = symbolize_text("".join(reports), *folders, **options)
    assert len(result.frames) == len(frames)
    return result


def judge(built, *words):
    mvid, *rows = dotnet(built / "judge" / "out" / "Judge.dll", *words).splitlines()
    return mvid, [row.split("\t") for row in rows]


def put(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.read_bytes() if isinstance(contents, Path) else contents)
    return path


def streams_of(data):
    """The offset and size of each stream of the metadata, and the offset of its header."""
    root = data.index(b"BSJB")
    at = root + 20 + struct.unpack_from("<I", data, root + 12)[0]
    streams = {}
    for _ in range(data[at - 2]):
        offset, size = struct.unpack_from("<II", data, at)
        name = data[at + 8:data.index(0, at + 8)].decode()
        streams[name] = (root + offset, size, at)
        at += 12 + len(name) // 4 * 4
    return streams


@pytest.mark.parametrize("name", BUILDS)
def test_every_form_of_method_agrees_with_the_runtime(shops, name):
    shop = shops[name]
    assert len(shop.seen) == (PROGRAMS / "Shop.cs").read_text().count('Here("')
    assert shop.pdb.exists() == (name != "embedded")
    result = shop.symbolize(shop.dll.parent)
    shop.assert_resolved(result)
    assert all(frame["managed"] and "unverified" not in frame for frame in result.frames)


def test_hidden_lines_and_several_documents(shop):
    def places(method):
        return [(file and Path(file).name, line) for function, file, line in result.places if method in function]

    result = shop.symbolize(shop.dll.parent)
    assert places(".Hidden") == [("Shop.cs", marked_line("Shop.cs", None, "before the hidden line"))]
    assert places(".AllHidden") == [(None, None)]
    assert places(".Documents")[1:3] == [("Page.cshtml", 70000), ("Layout.cshtml", 3)]


@pytest.mark.parametrize("name", BUILDS)
def test_every_il_offset_agrees_with_system_reflection_metadata(built, shops, name):
    mvid, rows = judge(built, "lines", shops[name].dll)
    result = symbolize([(int(token), int(il)) for token, il, _, _ in rows], shops[name].dll.parent,
                       module=f"Shop.dll {{{mvid}}}")
    assert len(rows) > 2000 and result.notes == []
    assert [place[1:] for place in result.places] == [(file or None, int(line) or None) for _, _, file, line in rows]


def test_every_method_of_the_core_library_agrees_with_reflection(built):
    """It is a ReadyToRun image with wide indexes, and is found in the installation."""
    mvid, rows = judge(built, "names")
    result = symbolize([(int(token), None) for token, _ in rows], module=f"System.Private.CoreLib.dll {{{mvid}}}")
    assert len(rows) > 30000 and result.notes == []
    assert [(place[0], name) for place, (_, name) in zip(result.places, rows) if place[0] != name] == []


def test_a_crash_report_from_createdump(shop, tmp_path):
    execute(["dotnet", shop.dll, "crash"], cwd=tmp_path,
            env={"DOTNET_DbgEnableMiniDump": "1", "DOTNET_EnableCrashReportOnly": "1",
                 "DOTNET_DbgMiniDumpName": str(tmp_path / "dump")})
    result = symbolize_text((tmp_path / "dump.crashreport.json").read_text(), shop.dll.parent)
    crash = ("Shop.Cart<T>.Crash(string why)", shop.seen[0]["file"], marked_line("Shop.cs", None, "crash"))
    assert crash in result.places
    assert "System.Environment.FailFast(string message)" in [place[0] for place in result.places]


def test_a_core_from_createdump_opens(shop, tmp_path):
    execute(["prlimit", "--core=0", "dotnet", shop.dll, "crash"], cwd=tmp_path,
            env={"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpType": "1",
                 "DOTNET_DbgMiniDumpName": str(tmp_path / "core")})
    threads = stacks(tmp_path / "core")["threads"]
    whole = [thread for thread in threads if thread["end"] == "whole"]
    assert len(whole) > 2 and any("libcoreclr.so" in frame.get("module", "") for frame in whole[-1]["frames"])
    assert sum("libc.so" in thread["frames"][0].get("module", "") for thread in threads) > len(threads) / 2


def test_il_offsets_that_are_zero_missing_or_too_large(shop):
    frame = next(frame for frame in shop.seen if frame["function"] == "Shop.Forms.Hidden()")
    result = symbolize([(frame["token"], il) for il in (0, None, 0x500)], shop.dll.parent,
                       module=f"Shop.dll {{{shop.mvid}}}")
    assert [place[1:] for place in result.places] == [(frame["file"], frame["line"] - 1), (None, None), (None, None)]
    assert {place[0] for place in result.places} == {frame["function"]}
    result.assert_note("has no IL offset 0x500", shop.mvid)


def test_a_token_that_is_no_method(shop):
    symbolize([(0x06ffffff, 0)], shop.dll, module=f"Shop.dll {{{shop.mvid}}}").assert_refused("0x06ffffff", shop.mvid)


def test_files_are_found_by_content_among_other_builds(shops, shop, tmp_path):
    put(tmp_path / "a" / "Shop.dll", shops["release"].dll)
    put(tmp_path / "a" / "cut", shop.dll.read_bytes()[:-600])
    put(tmp_path / "b" / "Shop.pdb", shops["release"].pdb)
    put(tmp_path / "b" / "one", shop.dll)
    put(tmp_path / "c" / "deep" / "two", shop.pdb)
    put(tmp_path / "a" / "empty", b"")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a" / "link").symlink_to(tmp_path / "pipe")
    shop.assert_resolved(shop.symbolize(*(tmp_path / name for name in "abc")))


def test_the_installation_of_the_dotnet_on_path(shop, tmp_path):
    home, links = tmp_path / "home", tmp_path / "bin"
    shutil.copytree(shop.dll.parent, home / "shared" / "Microsoft.NETCore.App")
    shutil.copy(shutil.which("dotnet"), home)
    links.mkdir()
    (links / "dotnet").symlink_to(home / "dotnet")
    shop.assert_resolved(shop.symbolize(env={"PATH": str(links)}))


def test_the_modules_own_path_and_dotnet_root(shops, shop):
    shop.assert_resolved(shop.symbolize(module=f"{shop.dll} {{{shop.mvid}}}"))
    other = shops["release"]
    shop.symbolize(module=f"{other.dll} {{{shop.mvid}}}").assert_refused(shop.mvid, other.mvid)
    shop.assert_resolved(shop.symbolize(env={"DOTNET_ROOT": str(shop.dll.parent)}))
    shop.symbolize(env={"DOTNET_ROOT": str(other.dll.parent)}).assert_refused(shop.mvid, other.mvid)


def test_an_assembly_that_is_missing_or_of_another_build(shops, shop):
    shop.symbolize().assert_refused("Shop.dll", shop.mvid, "--symbols")
    other = shops["release"]
    shop.symbolize(other.dll.parent).assert_refused(shop.mvid, f"{other.dll} has MVID {other.mvid}")


@pytest.mark.parametrize("name", ["Shop.dll", "shop", r"C:\app\Shop.dll"])
def test_a_module_without_an_mvid_is_unverified(built, shop, name):
    """The project's folder has two copies of the assembly, and reference assemblies with another MVID."""
    result = shop.symbolize(built / "debug", module=name)
    assert result.places == [place_of(frame) for frame in shop.seen]
    assert all(frame["unverified"] for frame in result.frames)


def test_a_name_is_not_enough_among_several_builds(built, shops, shop):
    other = shops["release"]
    shop.symbolize(shop.dll, other.dll, module="Shop.dll").assert_refused("several builds", shop.mvid, other.mvid)
    reference = next((built / "debug").glob("obj/*/*/ref"))
    shop.symbolize(reference, module="Shop.dll").assert_refused("a reference assembly")


def test_a_pdb_that_is_missing_or_of_another_build(shops, shop, tmp_path):
    put(tmp_path / "Shop.dll", shop.dll)
    result = shop.symbolize(tmp_path)
    shop.assert_only_named(result)
    result.assert_note("Shop.pdb", shop.pdb_guid)

    put(tmp_path / "Shop.pdb", shops["release"].pdb)
    result = shop.symbolize(tmp_path)
    shop.assert_only_named(result)
    result.assert_note(shop.pdb_guid, f"Shop.pdb has PDB ID {shops['release'].pdb_guid}")


def test_windows_pdbs_are_named_as_unsupported(shop, tmp_path):
    put(tmp_path / "Shop.dll", shop.dll)
    put(tmp_path / "Shop.pdb", b"Microsoft C/C++ MSF 7.00\r\n\x1aDS" + bytes(4096))
    shop.symbolize(tmp_path).assert_note("Shop.pdb: it is a Windows PDB")

    portable_entry, windows_entry = struct.pack("<HHI", 0x100, 0x504d, 2), struct.pack("<HHI", 0, 0, 2)
    put(tmp_path / "Shop.dll", shop.dll.read_bytes().replace(portable_entry, windows_entry))
    result = shop.symbolize(tmp_path)
    shop.assert_only_named(result)
    result.assert_note("has a Windows PDB", shop.mvid)


def test_state_machines_whose_attributes_were_trimmed(shop, tmp_path):
    put(tmp_path / "Shop.dll", shop.dll.read_bytes().replace(b"StateMachineAttribute", b"StateMachineAttribut_"))
    expected = [re.sub(r"LoadAsync.*", "LoadAsync(...)", frame["function"]) for frame in shop.seen]
    assert [place[0] for place in shop.symbolize(tmp_path).places] == expected


def tables_of(image):
    """Of a small assembly, where every index has two bytes: the count of rows in each table, where the rows start, and
    how far from there the methods are."""
    start = streams_of(image)["#~"][0]
    present = [table for table in range(64) if struct.unpack_from("<Q", image, start + 8)[0] >> table & 1]
    counts = dict(zip(present, struct.unpack_from(f"<{len(present)}I", image, start + 24)))
    methods = sum(counts[table] * row_size for table, row_size in {0: 10, 1: 6, 2: 14, 4: 6}.items())
    return counts, start + 24 + 4 * len(present), methods


def with_uncompressed_tables(image):
    """Rewrites a small PE32 assembly to have a `#-` stream: unsorted, with pointers to its methods and parameters."""
    image = bytearray(image)
    start, size, header = streams_of(image)["#~"]
    root, end = image.index(b"BSJB"), max(at + length for at, length, _ in streams_of(image).values())
    counts, first_row, methods = tables_of(image)
    rows = image[first_row:start + size]
    for table, at in ((7, methods + 14 * counts[6]), (5, methods)):
        counts[table] = counts[table + 1]
        rows[at:at] = struct.pack(f"<{counts[table]}H", *range(1, counts[table] + 1))
    # The first and the last method change places in the lists, and so change types.
    struct.pack_into("<H", rows, methods, counts[5])
    struct.pack_into("<H", rows, methods + 2 * counts[5] - 2, 1)
    tables = struct.pack(f"<IBBBBQQ{len(counts) + 1}I", 0, 2, 0, 0x40, 1, sum(1 << table for table in counts), 0,
                         *(counts[table] for table in sorted(counts)), 0) + rows
    struct.pack_into("<II2s", image, header, end - root, len(tables), b"#-")
    metadata = image[root:end] + tables

    pe = struct.unpack_from("<I", image, 0x3c)[0]
    first, last = (pe + 248 + 40 * index for index in (0, image[pe + 6] - 1))
    text_address, _, text_offset = struct.unpack_from("<III", image, first + 12)
    last_address, last_size, _ = struct.unpack_from("<III", image, last + 12)
    cli = struct.unpack_from("<I", image, pe + 232)[0] - text_address + text_offset
    struct.pack_into("<II", image, cli + 8, last_address + last_size, len(metadata))
    struct.pack_into("<III", image, last + 8, last_size + len(metadata), last_address, last_size + len(metadata))
    return bytes(image + metadata)


def test_uncompressed_tables(shop, tmp_path):
    put(tmp_path / "Shop.dll", with_uncompressed_tables(shop.dll.read_bytes()))
    result = shop.symbolize(tmp_path, shop.pdb)
    assert shop.seen[0]["token"] == 0x06000001 and "Program" not in result.places[0][0]
    assert result.places[2:] == [place_of(frame) for frame in shop.seen[2:]]


def overwrite(data, stream, skipped=0):
    at, size, _ = streams_of(data)[stream]
    return data[:at + skipped] + b"\xff" * (size - skipped) + data[at + size:]


@pytest.mark.parametrize("damage, note", [
    (lambda data: b"", "it is empty"),
    (lambda data: data[:len(data) // 2], "it is cut short"),
    (lambda data: data.replace(b"BSJB", b"JUNK"), "does not start with BSJB"),
    (lambda data: overwrite(data, "#~", 24), "tables are damaged"),
    (lambda data: overwrite(data, "#Strings"), "name or MVID is damaged"),
])
def test_a_damaged_assembly(shop, tmp_path, damage, note):
    path = put(tmp_path / "Shop.dll", damage(shop.dll.read_bytes()))
    shop.symbolize(tmp_path).assert_refused(shop.mvid, path, note)


@pytest.mark.parametrize("signature, parameters", [
    (b"\0\1\1" + b"\x0f" * 60 + b"\x08", "(int" + "*" * 60 + " args)"),
    (b"\5\1\1\x14\x08\1\0\0", "(int[*] args, __arglist)"),
    (b"\0\1\1" + b"\x0f" * 500 + b"\x08", None),
    (b"\0\xdf\xff\xff\xff\1\x08", None),
    (b"\0\1\1\x1e\7", None),
], ids=["deep", "rare", "too deep", "too many parameters", "no such generic parameter"])
def test_odd_signatures(shop, tmp_path, signature, parameters):
    image = bytearray(shop.dll.read_bytes())
    _, first_row, methods = tables_of(image)
    struct.pack_into("<H", image, first_row + methods + 10, 1)
    struct.pack_into(f">H{len(signature)}s", image, streams_of(image)["#Blob"][0] + 1, 0x8000 | len(signature),
                     signature)
    result = symbolize([(0x06000001, None)], put(tmp_path / "Shop.dll", image), module=f"Shop.dll {{{shop.mvid}}}")
    if parameters:
        assert result.places == [("Program.<Main>$" + parameters, None, None)]
    else:
        result.assert_refused("0x06000001 has damaged metadata", shop.mvid)


@pytest.mark.parametrize("damage", [lambda data: data[:len(data) // 2], lambda data: overwrite(data, "#Blob")])
def test_a_damaged_pdb(shop, tmp_path, damage):
    put(tmp_path / "Shop.dll", shop.dll)
    put(tmp_path / "Shop.pdb", damage(shop.pdb.read_bytes()))
    result = shop.symbolize(tmp_path)
    shop.assert_only_named(result)
    result.assert_note("damaged", shop.pdb_guid)


@pytest.mark.parametrize("size", [0, 100, 100000, 0xffffffff])
def test_an_embedded_pdb_with_a_wrong_size(shops, tmp_path, size):
    shop = shops["embedded"]
    before, magic, after = shop.dll.read_bytes().partition(b"MPDB")
    put(tmp_path / "Shop.dll", before + magic + struct.pack("<I", size) + after[4:])
    result = shop.symbolize(tmp_path)
    shop.assert_only_named(result)
    assert "its embedded PDB" in result.notes[0] and "damaged" in result.notes[0]


def test_fuzzed_assemblies(shops, tmp_path):
    uncompressed = put(tmp_path / "Shop.dll", with_uncompressed_tables(shops["debug"].dll.read_bytes()))
    fuzz("assembly", 200, *(shop.dll for shop in shops.values()), uncompressed)


def test_fuzzed_pdbs(shops):
    fuzz("pdb", 1000, shops["debug"].pdb, shops["release"].pdb)
