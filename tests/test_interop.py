"""`pinvokes` and `--check interop`, on each .NET."""
import json
import os
import urllib.request

import pytest

import dotnets
from commands import answers, command, dump
from harness import INQUEST, PROGRAMS, build, execute, line_in, marked_line, run
from managed import MAJORS, program, running

SOURCE = "Interop.cs"
each_runtime = pytest.mark.parametrize("major", MAJORS)


def surroundings(*flags, compiler=None):
    library = build("interop_native.c", "-shared", "-fPIC", *flags, name="libinterop_native.so", compiler=compiler)
    return {"LD_LIBRARY_PATH": str(library.parent), "DOTNET_EnableDiagnostics": "0"}


def generated():
    """Built with the SDK's own generator of LibraryImport."""
    if not dotnets.home(10):
        pytest.skip(".NET 10 is not installed")
    folder = max(dotnets.home(10).glob("packs/Microsoft.NETCore.App.Ref/10.*/analyzers/dotnet/cs"))
    return program("Generated.cs", 10, *(f"-analyzer:{folder}/Microsoft.Interop.{name}.dll"
                                         for name in ("LibraryImportGenerator", "SourceGeneration")))


def cxx_surroundings(*flags, compiler=None):
    library = build("interop_cxx.cc", "-std=c++17", "-shared", "-fPIC", *flags, name="libinterop_cxx.so",
                    compiler=compiler)
    return {"LD_LIBRARY_PATH": str(library.parent), "DOTNET_EnableDiagnostics": "0"}


def launch(major, case, *flags, options=(), check="interop", env=None, **more):
    return run(*program(SOURCE, major, *flags), case, options=["--check", check, "--leaks=off", *options],
               env=env or surroundings(), **more)


def marks(*names):
    return [marked_line(SOURCE, None, name) for name in names]


def lines(findings, role="access"):
    return [line_in(finding["stacks"][role], SOURCE) for finding in findings]


def pinvokes(target, major, line="pinvokes"):
    return answers(target, line, options=["--dac", dotnets.framework(major)])[0]["pinvokes"]


def misjudged(listed):
    return [one for one in listed if f" {one['verdict'].title()}." not in one["declaration"]
            and not (" Libc." in one["declaration"] and one["verdict"] != "mismatch")]


@each_runtime
def test_each_declaration_gets_the_verdict_of_its_class(major, tmp_path):
    with running(program(SOURCE, major), "wait", env=surroundings()) as process:
        live = pinvokes(process.pid, major)
        dump(process.pid, tmp_path / "core")
    assert len(live) == (PROGRAMS / SOURCE).read_text().count("[DllImport(") and misjudged(live) == []
    everything = pinvokes(tmp_path / "core", major, "pinvokes -all")
    assert [one for one in everything if one["assembly"] == "Interop.dll"] == live
    assert "SystemNative_Free" in [one["entry_point"] for one in everything]
    assert [one for one in misjudged(everything) if one["verdict"] == "mismatch"] == []
    [odd] = [one for one in live if one["declaration"] == "bool Mismatch.is_odd(int value)"]
    assert (odd["library"], odd["entry_point"], odd["prototype"]) == (
        "interop_native", "is_odd", "_Bool is_odd(int value)")
    assert odd["reason"] == ("the result is declared as bool (4-byte integer), "
                             "but the function returns _Bool (1-byte integer)")


def test_without_marshalling_bool_and_char_keep_their_sizes():
    with running(program(SOURCE, 10, "-define:RAW"), "wait", env=surroundings()) as process:
        verdicts = {one["declaration"]: one["verdict"] for one in pinvokes(process.pid, 10)}
    assert verdicts["bool Mismatch.is_odd(int value)"] == verdicts["char Mismatch.next_unit(char unit)"] == "match"


@pytest.mark.parametrize("compiler, flag", [("gcc", "-g0"), ("gcc", "-g1"), ("clang", "-gline-tables-only")])
def test_without_types_nothing_is_known(compiler, flag):
    with running(program(SOURCE, 10), "wait", env=surroundings(flag, compiler=compiler)) as process:
        assert {one["verdict"] for one in pinvokes(process.pid, 10) if one["library"] != "libc"} == {"unknown"}


@pytest.mark.parametrize("compiler, flag", [("gcc", "-flto"), ("clang", "-O2")])
def test_other_builds_give_no_false_alarm(compiler, flag):
    with running(program(SOURCE, 10), "wait", env=surroundings(flag, compiler=compiler)) as process:
        listed = pinvokes(process.pid, 10)
    assert [one for one in misjudged(listed) if "old_style" not in one["declaration"]] == []


@pytest.mark.parametrize("compiler, flag", [("g++", "-O2"), ("g++", "-flto"), ("clang++", "-O2")])
def test_generated_imports_of_cxx_functions_get_the_verdicts_of_their_classes(compiler, flag):
    with running(generated(), "wait", env=cxx_surroundings(flag, compiler=compiler)) as process:
        listed = pinvokes(process.pid, 10)
    assert len(listed) == (PROGRAMS / "Generated.cs").read_text().count("[LibraryImport(") and misjudged(listed) == []


def test_generated_imports_are_checked_as_they_run():
    done = run(*generated(), "faults", options=["--check", "interop", "--leaks=off"], env=cxx_surroundings("-O2"))
    assert (done.status, done.stdout) == (99, "done\n")
    assert [(found["problem"], line_in(found["stacks"]["access"], "Generated.cs")) for found in done.findings] == [
        ("declaration", marked_line("Generated.cs", None, "TRUTH")),
        ("freed-returned", marked_line("Generated.cs", None, "STATIC"))]


@each_runtime
def test_an_innocent_program_has_no_finding_and_no_note(major):
    done = launch(major, "innocent", check="interop,loader", mode="sanitized").assert_clean()
    assert done.stdout == "TypeLoadException\ndone\n"
    assert "load_failures" not in done.json
    assert 'P/Invokes into "libc" are not all checked' in done.stderr


@each_runtime
def test_a_failed_load_is_one_note_with_the_telling_reason(major, tmp_path):
    for name, more in ("libgone.so", []), ("libneedy.so", ["-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone"]):
        assert execute(["gcc", "-shared", "-o", tmp_path / name, *more, "-xc", os.devnull]).returncode == 0
    (tmp_path / "libgone.so").unlink()
    env = surroundings()
    env["LD_LIBRARY_PATH"] += f":{tmp_path}"
    notes = launch(major, "missing", env=env).assert_clean().json["load_failures"]
    assert lines(notes) == marks("ABSENT", "NEEDY", "NO_FUNCTION")
    assert [(note["problem"], note["count"]) for note in notes] == [
        ("library-not-found", 2), ("library-not-found", 1), ("entry-point-not-found", 1)]
    absent, needy, function = (note["verdict"] for note in notes)
    assert absent.startswith("DllNotFoundException: no_such_library.so was not found")
    assert "libneedy.so was found, but could not be loaded: libgone.so: cannot open shared object file" in needy
    assert function.endswith("libinterop_native.so: undefined symbol: no_such_function")


@each_runtime
@pytest.mark.parametrize("flag", ["-optimize-", "-optimize"])
def test_a_mismatch_is_reported_when_it_is_bound(major, flag):
    done = launch(major, "mismatch", flag, env={**surroundings(), "DOTNET_TieredCompilation": "0"})
    assert (done.status, done.stdout) == (99, "done\n")
    assert [found["verdict"].split(":")[0] for found in done.findings] == [
        "long Mismatch.widen(int value)", "bool Mismatch.is_odd(int value)"]
    assert {found["kind"] for found in done.findings} == {"pinvoke-mismatch"}
    assert "long int widen(long int value)" in done.findings[0]["evidence"][0]["text"]
    if flag == "-optimize-":
        assert lines(done.findings) == marks("NARROW", "TRUTH")


@each_runtime
@pytest.mark.parametrize("flag", ["-optimize-", "-optimize"])
def test_bad_frees_are_explained_and_survived(major, flag):
    done = launch(major, "frees", flag, mode="sanitized")
    assert (done.status, done.stdout) == (99, "done\n")
    assert [found["problem"] for found in done.findings] == [
        "freed-returned", "freed-lent", "freed-lent", "freed-foreign", "freed-lent", "freed-twice"]
    if flag == "-optimize-":
        assert lines(done.findings) == marks("STATIC", "STACK", "LONG", "FOREIGN", "PINNED", "TWICE")
        assert lines(done.findings[-1:], "freed") == marks("ONCE")


def test_a_use_of_what_the_marshaller_has_freed_says_so():
    found = launch(10, "kept", options=["--guard=all"]).finding
    assert found["kind"] == "use-after-free" and "the marshaller freed it" in found["evidence"][0]["text"]
    assert lines([found], "freed") == marks("KEPT_FIRST")


@pytest.mark.parametrize("case, check, kind", [
    ("native", "interop", "double-free"), ("own-stack", "interop", "invalid-free"), ("frees", "fds", "invalid-free")])
def test_other_bad_frees_stay_fatal(case, check, kind):
    done = launch(10, case, check=check)
    assert (done.finding["kind"], done.stdout) == (kind, "")


@each_runtime
def test_a_collected_delegate_is_named(major):
    done = launch(major, "collected", mode="sanitized")
    assert (done.finding["kind"], done.finding["problem"]) == ("crash", "collected-delegate")
    assert "a delegate of type Transform," in done.finding["evidence"][0]["text"]
    assert lines(done.findings) == marks("CALL_BACK") and "--check interop found 1 error" in done.stderr


@each_runtime
@pytest.mark.parametrize("case", ["overrun", "overrun-collect"])
def test_a_crash_shows_the_array_that_was_overrun(major, case):
    found = launch(major, case, mode="sanitized").finding
    assert found["problem"] == "managed-heap-damage"
    assert "the System.Byte[] of length 104 at" in found["evidence"][0]["text"]


def test_a_heap_that_was_walked_in_part_gets_no_all_clear(tmp_path):
    verdicts = []
    for case in "overrun-collect", "crash":
        launch(10, case, options=["--out", tmp_path / case, "--dump"])
        [core] = (tmp_path / case).glob("*.core")
        verdicts.append(command("inspect", core, "-c", "verifyheap").stdout.splitlines()[-1])
    assert verdicts == ["Heap corruption cannot be ruled out: not all objects are known.",
                        "No heap corruption detected."]


@each_runtime
def test_a_crash_with_a_sound_heap_blames_no_array(major):
    found = launch(major, "crash").finding
    assert "problem" not in found and found["evidence"][0]["text"] == "verifyheap found no damage to the managed heap"


@pytest.mark.parametrize("case", ["mismatch", "frees"])
def test_findings_can_be_suppressed(case, tmp_path):
    assert launch(10, case, options=["--gen-suppressions", tmp_path / "rules"]).status == 99
    launch(10, case, options=["--suppressions", tmp_path / "rules"]).assert_clean()


def test_findings_are_kept_and_dumped(tmp_path):
    done = launch(10, "mismatch", options=["--out", tmp_path, "--dump"])
    assert (done.status, done.stdout) == (99, "done\n")
    assert "bool Mismatch.is_odd(int value): the result" in command("symbolize", *tmp_path.glob("*.json")).stdout
    cores = [path for path in tmp_path.iterdir() if path.suffix != ".json"]
    assert len(cores) == 2 and "mismatch" in [one["verdict"] for one in pinvokes(cores[0], 10)]


def test_a_web_service_is_clean_under_every_check(tmp_path):
    line = [INQUEST, "run", "--check", "all", "--json", tmp_path / "json", "--",
            *program("Service.cs", 10, "-optimize", web=True)]
    with running(line, env={"DOTNET_EnableDiagnostics": "0"}) as process:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in "/book", "/sum":
            with opener.open(process.greeting + path) as response:
                assert response.status == 200
        process.stdin.close()
        status = process.wait()
    result = json.loads((tmp_path / "json").read_text())
    assert status == 0 and "load_failures" not in result
    assert [found for found in result["findings"]
            if found["kind"] not in ("leak", "fd-leak") or ".dll" in found["verdict"]] == []
