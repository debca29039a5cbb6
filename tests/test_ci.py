"""SARIF, and inquest-memcheck under ctest and Meson."""
import json
import re
import shutil
from urllib.parse import unquote

import pytest

from commands import command
from harness import PROGRAMS, ROOT, SANITIZED, build, execute, marked_line

MEMCHECK = SANITIZED.with_name("inquest-memcheck")


def sarif(folder, *line, verb="run"):
    command(verb, "--sarif", folder / "out.sarif", *line, cwd=folder)
    log = json.loads((folder / "out.sarif").read_text())
    assert log["version"] == "2.1.0" and len(log["runs"]) == 1
    run = log["runs"][0]
    rules = {rule["id"]: rule["shortDescription"]["text"] for rule in run["tool"]["driver"]["rules"]}
    assert all(name != text for name, text in rules.items())
    assert {result["ruleId"] for result in run["results"]} <= set(rules)
    return run


def place(location):
    physical = location["physicalLocation"]
    return unquote(physical["artifactLocation"]["uri"]), physical["region"]["startLine"]


def test_a_result_has_its_places_and_keeps_its_fingerprint_after_a_rebuild(tmp_path):
    fingerprints = set()
    for shift, compiler in [(0, ["gcc", "-O2"]), (5, ["clang", "-O0"])]:
        (tmp_path / "my #1.c").write_text("\n" * shift + (ROOT / "examples" / "cache.c").read_text())
        assert execute([*compiler, "-g", "my #1.c", "-o", "cache"], cwd=tmp_path).returncode == 0
        result, = sarif(tmp_path, "./cache")["results"]
        assert (result["ruleId"], result["level"]) == ("use-after-free", "error")
        assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {
            "uri": "my%20%231.c", "uriBaseId": "SRCROOT"}
        assert {location["message"]["text"]: place(location)[1] - shift for location in result["relatedLocations"]} == {
            "access": 43, "freed": 19, "allocated": 28}
        fingerprints.add(result["partialFingerprints"]["inquestSignature/v1"])
    assert fingerprints == {"1a11e5d377d0733e:1"}  # users keep these, so it must never change


def test_every_leak_is_a_result_with_a_fingerprint_of_its_own(tmp_path):
    results = sarif(tmp_path, build("leaks.c"), "twenty_sites")["results"]
    assert len({result["partialFingerprints"]["inquestSignature/v1"] for result in results}) == len(results) >= 20
    assert {result["level"] for result in results} == {"warning"}
    assert place(results[0]["locations"][0])[0] == f"file://{PROGRAMS}/leaks.c"


def test_a_run_that_checked_nothing_is_not_successful(tmp_path):
    run = sarif(tmp_path, build("bugs.c", "-static"), "freed_read")
    invocation, = run["invocations"]
    assert run["results"] == [] and not invocation["executionSuccessful"]
    assert "static" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_a_killed_program_is_not_called_free_of_leaks_for_its_childs_sake(tmp_path):
    line = ["sh", "-c", "/bin/true; kill $$"]
    assert "ended before its check for leaks; in the others: no leaks" in command("run", *line).stderr
    assert "ended before its check for leaks" in memcheck("-q", *line).stderr
    for program in line, ["no-such-program"]:
        assert not sarif(tmp_path, *program)["invocations"][0]["executionSuccessful"]


def test_a_crash_and_its_core_have_one_fingerprint(tmp_path):
    caught, = sarif(tmp_path, "--dump", build("crashes.c"), "null_write", verb="catch")["results"]
    analyzed = sarif(tmp_path, next(tmp_path.glob("*.core")), verb="analyze")["results"][0]
    assert all(caught[key] == analyzed[key] for key in ["partialFingerprints", "locations"])


def memcheck(*words, **options):
    return execute([MEMCHECK, *words], **options)


def test_the_log_reads_as_valgrinds_and_says_what_is_not_found():
    done = memcheck("--track-origins=yes", "--trace-children=yes", "--error-exitcode=7", build("bugs.c"), "freed_read")
    assert done.returncode == 7 and all(re.match(r"==\d+== ", line) for line in done.stderr.splitlines())
    line = marked_line("bugs.c", "freed_read", "access")
    assert re.search(rf"Invalid read of size \d+.*\n==\d+== +at 0x\w+: freed_read \(bugs.c:{line}\)", done.stderr)
    assert re.findall(r"cannot honour (\S+),", done.stderr) == ["--track-origins=yes"]
    assert "does not find uninitialized reads, or overruns of arrays on the stack" in done.stderr
    assert "ERROR SUMMARY: 1 errors from 1 contexts" in done.stderr and "--gdb" not in done.stderr


@pytest.mark.parametrize("flags", [
    [], ["--leak-check=full"], ["--leak-check=no"], ["--leak-check=full", "--errors-for-leak-kinds=none"],
    ["--leak-check=yes", "--show-leak-kinds=indirect"]], ids=" ".join)
def test_leaks_count_as_they_do_under_valgrind(flags):
    line = ["-q", "--error-exitcode=7", *flags, build("leaks.c"), "list_and_cycle"]
    ours, theirs = memcheck(*line), execute(["valgrind", *line])
    kinds = [set(re.findall(r"are (\w+) lost", done.stderr)) for done in (ours, theirs)]
    assert (ours.returncode, kinds[0]) == (theirs.returncode, kinds[1])


def test_the_log_file_and_generated_suppressions(tmp_path):
    line = [build("bugs.c"), "freed_read"]
    done = memcheck("-q", "--gen-suppressions=all", f"--log-file={tmp_path}/%q{{JOB}}.%p.%%", *line, env={"JOB": "x"})
    log, = tmp_path.iterdir()
    assert (done.returncode, done.stderr) == (0, "") and re.fullmatch(r"x\.\d+\.%", log.name)
    (tmp_path / "known").write_text("\n".join(re.findall(r"^\{.*?^\}", log.read_text(), re.M | re.S)))
    done = memcheck("-q", "--error-exitcode=7", f"--suppressions={tmp_path}/known", *line)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("flag, complaint", [
    ("--tool=helgrind", "--tool takes memcheck"), ("--log-file=%q{UNSET}", "not set"),
    ("--log-file=%z", "must be followed"), ("--log-fd=99", "descriptor 99")])
def test_what_would_mislead_is_refused(flag, complaint):
    done = memcheck(flag, "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "") and complaint in done.stderr


def test_ctest_counts_the_defects_as_it_does_for_valgrind(tmp_path):
    tests = [("bugs.c", case) for case in ["overflow_write", "freed_read", "double_free", "free_stack"]]
    tests += [("leaks.c", "list_and_cycle")]  # in a large block Valgrind may find a chance pointer
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(checked NONE)\ninclude(CTest)\n" +
        "".join(f"add_test({case} {build(source)} {case})\n" for source, case in tests) +
        f"add_test(clean {shutil.which('printf')} hello)\n")

    def defects(checker, folder):
        assert execute(["cmake", "-S", tmp_path, "-B", folder, f"-DMEMORYCHECK_COMMAND={checker}",
                        "-DMEMORYCHECK_TYPE=Valgrind"]).returncode == 0
        output = execute(["ctest", "-T", "memcheck"], cwd=folder).stdout
        return dict(re.findall(r"MemCheck: #\d+: (\w+) \.+ +Defects: (\d+)",
                               output)), output.split("Memory checking results:")[1]

    ours = defects(MEMCHECK, tmp_path / "ours")
    assert set(ours[0]) == {case for _, case in tests}
    assert ours == defects(shutil.which("valgrind"), tmp_path / "theirs")


def test_meson_fails_only_the_test_with_the_bug(tmp_path):
    (tmp_path / "meson.build").write_text(
        f"project('checked')\ntest('bad', find_program('{build('bugs.c')}'), args: 'freed_read')\n"
        "test('good', find_program('true'))\n")
    assert execute(["meson", "setup", "build"], cwd=tmp_path).returncode == 0
    done = execute(["meson", "test", "-C", "build", "--wrapper", f"{MEMCHECK} --leak-check=full --error-exitcode=1"],
                   cwd=tmp_path)
    assert re.search(r"bad +FAIL", done.stdout) and re.search(r"good +OK", done.stdout), done.stdout
