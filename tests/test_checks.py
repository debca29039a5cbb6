"""The checks of --check: for each problem a guilty program, and the innocent ones that look like it."""
import json
import os
import random
import shutil
import signal
import subprocess

import pytest

from harness import INQUEST, ROOT, SANITIZED, build, cases_of, execute, functions, line_in, marked_line, run, run_bare


def checked(source, case, *words, check="all", options=(), flags=(), **more):
    return run(build(source, *flags), case, *words, options=["--check", check, *options], **more)


def errors(result):
    return [finding for finding in result.findings if finding["kind"] != "fd-leak"]


def innocent(source):
    return [case for case in cases_of(source) if case.startswith("fine")]


def steps(finding):
    return [item for item in finding["evidence"] if " while holding " in item["text"]]


@pytest.mark.parametrize("mode", ["sanitized", "packed"])
@pytest.mark.parametrize("source, case", [(source, case) for source in ("locking.c", "descriptors.c")
                                          for case in innocent(source)])
def test_innocent_programs_raise_no_alarm(source, case, mode):
    assert checked(source, case, mode=mode).assert_clean().stdout == "done\n"


def test_checks_are_off_unless_asked_for():
    run(build("locking.c"), "inversion").assert_clean()
    checked("locking.c", "inversion", check="fds,LOADER").assert_clean()
    checked("descriptors.c", "close_twice", check="all,none,locks").assert_clean()
    result = run("true", options=["--check", "locks,heap"])
    assert result.status == 125 and "some of locks|fds|loader" in result.stderr


@pytest.mark.parametrize("options, flags", [([], []), (["--production"], []), ([], ["-Wl,-z,now", "-fno-plt"]),
                                            ([], ["-no-pie", "-fno-pie"])])
def test_an_inversion_is_reported_once_with_each_edge(options, flags):
    result = checked("locking.c", "inversion", options=options, flags=flags, mode="sanitized")
    finding = result.finding
    assert (result.status, result.stdout, finding["kind"], finding["count"]) == (99, "done\n", "lock-order", 1)
    assert [functions(step["frames"])[:3] for step in steps(finding)] == [
        ["pthread_mutex_lock", "nest", "transfer"], ["pthread_mutex_lock", "nest", "review"]]
    assert [line_in(item["frames"], "locking.c") for item in finding["evidence"]] == 2 * [
        marked_line("locking.c", None, mark) for mark in ("inner", "outer")]
    assert "mutex ledger (0x" in finding["verdict"] and "mutex audit (0x" in finding["verdict"]
    assert len({step["tid"] for step in steps(finding)}) == 2 and "--check " in result.stderr


@pytest.mark.parametrize("case", ["guarded_only_once", "guarded_for_reading", "writers_in_both_orders",
                                  "standard_mutexes", "inversion_across_churn"])
def test_other_inversions(case):
    finding = checked("locking.c", case, mode="sanitized").finding
    assert (finding["kind"], len(steps(finding))) == ("lock-order", 2)


@pytest.mark.parametrize("length", [3, 64, 300])
def test_a_cycle_of_any_length(length):
    finding = checked("locking.c", "pairs", *(n for i in range(length) for n in (i, (i + 1) % length))).finding
    assert finding["verdict"].startswith(f"{length} locks") and len(steps(finding)) == min(length, 64)
    assert ("in a block of 40000 bytes" in json.dumps(finding)) == (length == 3)


def test_verdicts_on_plain_cycles_agree_with_helgrinds():
    generator = random.Random(9)
    verdicts = []
    for _ in range(8):
        pairs = [number for _ in range(6) for number in generator.sample(range(6), 2)]
        helgrind = execute(["valgrind", "--tool=helgrind", build("locking.c"), "pairs", *pairs])
        verdicts.append("lock order" in helgrind.stderr)
        assert bool(checked("locking.c", "pairs", *pairs).findings) == verdicts[-1], pairs
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("case, problem, has_holder", [
    ("unlock_twice", "unlock-not-held", False), ("unlock_anothers", "unlock-not-held", True),
    ("unlock_free_rwlock", "unlock-not-held", False), ("destroy_held", "destroy-held", True),
    ("free_held", "free-held", True), ("wait_without_mutex", "wait-not-held", False)])
def test_misuse_of_a_lock(case, problem, has_holder):
    result = checked("locking.c", case, mode="sanitized")
    finding, stacks = result.finding, result.finding["stacks"]
    assert (finding["kind"], finding["problem"], result.status, result.stdout) == ("lock-misuse", problem, 99, "done\n")
    assert line_in(stacks["access"], "locking.c") == marked_line("locking.c", case, "access")
    assert [line_in(stacks["locked"], "locking.c")] == [marked_line("locking.c", None, "take")] if has_holder else (
        "locked" not in stacks)


def test_a_thread_that_ends_with_a_lock():
    finding = checked("locking.c", "exit_holding").finding
    assert (finding["problem"], functions(finding["stacks"]["access"])[:2]) == (
        "exit-holding", ["pthread_mutex_lock", "take"])


def stuck(tmp_path, *words):
    """What has been found when the report of a program that hangs has come."""
    with subprocess.Popen([SANITIZED, "run", "--check=locks", "--json", tmp_path / "json", "--", build("locking.c"),
                           *words], stderr=subprocess.PIPE, text=True) as launcher:
        assert any(line.startswith("next: ") for line in launcher.stderr)
        launcher.send_signal(signal.SIGTERM)
        launcher.communicate()
        assert launcher.returncode == 99
    (finding,) = json.loads((tmp_path / "json").read_text())["findings"]
    return finding


@pytest.mark.parametrize("case", ["relock", "upgrade"])
def test_a_thread_that_waits_for_itself(tmp_path, case):
    finding = stuck(tmp_path, case)
    assert finding["problem"] == "relock" and "locked" in finding["stacks"]
    assert line_in(finding["stacks"]["access"], "locking.c") == marked_line("locking.c", case, "access")


@pytest.mark.parametrize("count", [2, 5, 100])
def test_a_deadlock_is_reported_when_it_forms(tmp_path, count):
    finding = stuck(tmp_path, "deadlock", str(count))
    assert (finding["kind"], finding["count"], finding["verdict"].split()[0]) == ("deadlock", 1, str(count))
    assert len({step["tid"] for step in steps(finding)}) == min(count, 64)
    assert {line_in(step["frames"], "locking.c") for step in steps(finding)} == {
        marked_line("locking.c", None, "hungry")}


def test_a_deadlock_through_a_join(tmp_path):
    assert {"pthread_join", "pthread_mutex_lock"} == {
        item["frames"][0]["function"] for item in stuck(tmp_path, "deadlock_by_join")["evidence"]}


@pytest.mark.parametrize("case, problem, functions_used", [
    ("close_twice", "double-close", "close close open"), ("close_a_pair_twice", "double-close", "close close pipe"),
    ("close_after_fclose", "double-close", "close fclose fopen"),
    ("close_twice_and_crash", "double-close", "close close dup"),
    ("write_after_close", "use-after-close", "write close socket"),
    ("watch_after_close", "use-after-close", "epoll_ctl close fcntl"),
    ("close_under_a_stream", "close-owned", "close fdopen")])
def test_misuse_of_a_descriptor(case, problem, functions_used):
    result = checked("descriptors.c", case, mode="sanitized", prefix=["prlimit", "--core=0"])
    finding, *rest = result.findings
    assert (finding["kind"], finding["problem"], result.status) == ("fd-misuse", problem, 99)
    assert [other["kind"] for other in rest] == (["crash"] if "crash" in case else [])
    assert [stack[0]["function"] for stack in finding["stacks"].values()] == functions_used.split()
    for role, stack in finding["stacks"].items():
        assert stack[1]["line"] == marked_line("descriptors.c", case, role)


def test_open_descriptors_count_like_leaks():
    result = checked("descriptors.c", "leak")
    assert result.status == 0 and [(finding["kind"], finding["descriptors"]) for finding in result.findings] == [
        ("fd-leak", 3), ("fd-leak", 1)]
    assert result.findings[0]["stacks"]["opened"][1]["line"] == marked_line("descriptors.c", "leak", "opened")
    assert "3 descriptors were left open, such as 3 (/dev/null)" in result.stderr
    assert checked("descriptors.c", "leak", options=["--leaks=fail"]).status == 99
    checked("descriptors.c", "leak", options=["--leaks=off"]).assert_clean()


@pytest.fixture
def lodge(tmp_path):
    library = build("lodger.c", "-shared", "-fPIC", name="liblodger.so")
    return lambda case, *words, **more: checked("landlord.c", case, library, shutil.copy(library, tmp_path), *words,
                                                check="loader", mode="sanitized", **more)


@pytest.mark.parametrize("case, verdict", [
    ("call", "call to lodger_callback ("), ("call_above_a_copy", "call to lodger_callback ("),
    ("variable", "read of lodger_count (")])
def test_a_use_of_an_unloaded_library(lodge, case, verdict):
    result = lodge(case)
    finding = result.finding
    assert (finding["kind"], result.status) == ("use-after-unload", 99)
    assert finding["verdict"].startswith(verdict) and "liblodger.so" in finding["verdict"]
    assert {role: line_in(stack, "landlord.c") for role, stack in finding["stacks"].items()} == {
        role: marked_line("landlord.c", None if role == "loaded" else case, role)
        for role in ("access", "unloaded", "loaded")}


def test_unloading_a_handler(lodge):
    result = lodge("handler")
    assert (result.finding["problem"], result.stdout) == ("handler-inside", "done\n")
    assert "on_signal (" in result.finding["verdict"] and "SIGUSR1" in result.finding["verdict"]


def test_unloading_beneath_a_thread(lodge):
    unload, use = lodge("thread", "wake").findings
    assert (unload["problem"], use["kind"]) == ("thread-inside", "use-after-unload")
    for stack in unload["evidence"][0]["frames"], use["stacks"]["access"]:
        assert (stack[-1]["function"], stack[-1]["line"]) == ("serve", marked_line("lodger.c", None, "waiting"))


@pytest.mark.parametrize("routine", ["lodger_spin", "lodger_spin_on_litter"])
def test_unloading_beneath_a_running_thread(lodge, routine):
    for _ in range(20):  # its fault races with the end of dlclose
        use = lodge("running", routine).findings[-1]
        assert use["kind"] == "use-after-unload" and use["verdict"].startswith(f"the thread has come to {routine} (")
        assert line_in(use["stacks"]["unloaded"], "landlord.c") == marked_line("landlord.c", "running", "unloaded")
        assert functions(use["stacks"]["access"])[:2] in ([routine], ["run_routine", "start_thread"])
        assert routine == "lodger_spin" or use["stack_ends"]["access"] == "cut"


def test_two_copies_of_a_library(lodge):
    finding = lodge("copies").finding
    assert finding["kind"] == "duplicate-library" and finding["verdict"].count("liblodger.so") == 2
    assert line_in(finding["stacks"]["access"], "landlord.c") == marked_line("landlord.c", "copies", "access")


def test_failed_loads_are_notes(lodge):
    result = lodge("failures").assert_clean()
    absent, empty = result.json["load_failures"]
    assert "libabsent.so.1 could not be loaded: cannot open" in absent["verdict"] and "too short" in empty["verdict"]
    assert line_in(absent["stacks"]["access"], "landlord.c") == marked_line("landlord.c", "failures", "access")
    assert result.stdout == "done\n" and result.stderr.count("inquest: note: load-failure") == 2


def test_tidy_libraries_raise_no_alarm(lodge):
    assert "load_failures" not in lodge("fine").assert_clean().json


GUILTY = [("locking.c", "inversion"), ("locking.c", "free_held"), ("descriptors.c", "close_twice"),
          ("descriptors.c", "leak")]


@pytest.mark.parametrize("source, case", GUILTY)
def test_generated_suppressions_and_raw_reports(tmp_path, source, case):
    findings = checked(source, case, options=["--gen-suppressions", tmp_path / "supp", "--out",
                                              tmp_path / "out"]).findings
    checked(source, case, options=["--suppressions", tmp_path / "supp", "--leaks=fail"]).assert_clean()
    bare = run_bare(build(source), case, options="--check=all --leaks=fail")
    assert bare.returncode == 99
    records = json.loads(execute([SANITIZED, "symbolize", "--json", "-", *(tmp_path / "out").iterdir()]).stdout)
    log = json.loads(execute([SANITIZED, "symbolize", "--json", "-"], input=bare.stderr).stdout)
    assert sorted(one["verdict"] for one in records["findings"]) == sorted(one["verdict"] for one in findings)
    assert sorted((one["kind"], *map(str, map(functions, one["stacks"].values())))
                  for one in log["findings"]) == sorted(
        (one["kind"], *map(str, map(functions, one["stacks"].values()))) for one in findings)


@pytest.mark.parametrize("text, is_suppressed", [
    ("deadlock:transfer", True), ("race:nest\nlock-order:review", True), ("mutex:transfer", False),
    ("{\n any\n Helgrind:LockOrder\n ...\n fun:transfer\n}", True)])
def test_the_suppressions_of_other_tools(tmp_path, text, is_suppressed):
    (tmp_path / "supp").write_text(text)
    assert checked("locking.c", "inversion", options=["--suppressions", tmp_path / "supp"]).status == (
        0 if is_suppressed else 99)


def test_a_stored_record_of_a_cycle_opens():
    done = execute([SANITIZED, "symbolize", "--json", "-", ROOT / "tests" / "samples" / "record-1-check.json"])
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["kind"], finding["problem"], len(steps(finding))) == ("lock-order", "cycle", 2)


def test_a_dump_at_a_finding(tmp_path):
    checked("locking.c", "unlock_twice", options=["--dump", "--out", tmp_path])
    (core,) = tmp_path.glob("*.core")
    done = execute([INQUEST, "inspect", core, "-c", "bt", "-c", "why"])
    assert "unlock_twice" in done.stdout and "was unlocked by a thread that does not hold it" in done.stdout


def configured(tmp_path, text, script, options=(), **more):
    (tmp_path / "settings").write_bytes(text if isinstance(text, bytes) else text.encode())
    environment = {"PATH": ":".join([str(build(name).parent) for name in ("locking.c", "descriptors.c", "bugs.c")] +
                                    [os.environ["PATH"]])}
    return run("sh", "-c", script, options=["--config", tmp_path / "settings", *options], mode="sanitized",
               env=environment, cwd=tmp_path, **more)


def kinds(result):
    return [finding["kind"] for finding in result.findings]


SETTINGS = "# both\nleaks = off\n\n[lock*]\n  --check=locks  # only here\n[descriptors]\ncheck fds\n[bugs]\n--skip\n"
SCRIPT = "locking inversion; descriptors close_twice; bugs overflow_never_freed; locking unlock_twice"


@pytest.mark.parametrize("text", [SETTINGS, "\ufeff" + SETTINGS.replace("\n", " \r\n"), SETTINGS.encode("utf-16"),
                                  SETTINGS.replace("check", "CHECK").replace("fds", "'FDS'").replace("\n", "\r")])
def test_each_program_gets_its_own_settings(tmp_path, text):
    result = configured(tmp_path, text, SCRIPT)
    assert kinds(result) == ["lock-order", "fd-misuse", "lock-misuse"] and result.json["summary"]["leak_checks"] == 0


def test_the_command_line_wins(tmp_path):
    assert kinds(configured(tmp_path, SETTINGS, SCRIPT, ["--check=fds"])) == ["fd-misuse"]


def test_the_children_of_a_skipped_program_are_checked(tmp_path):
    result = configured(tmp_path, "[sh]\nskip\n[*/bugs]\nkeep-going\n",
                        "cd /; env -i $(command -v bugs) overflow_write")
    assert (kinds(result), result.stdout) == (["heap-overflow"], "done\n")


def test_the_launcher_follows_a_programs_settings(tmp_path):
    text = ("check=all\n[descriptors]\nleaks=fail\nerror-exitcode 7\n"
            "[locking]\nlog 'own log'\nout=records\nerror-exitcode=0")
    result = configured(tmp_path, text, "cd /; locking inversion; descriptors leak")
    assert result.status == 7 and "inquest: lock-order" not in result.stderr
    assert "lock-order" in (tmp_path / "own log").read_text() and len(list((tmp_path / "records").iterdir())) == 1


def test_settings_without_the_launcher(tmp_path):
    (tmp_path / "settings").write_text(SETTINGS)
    done = run_bare(build("locking.c"), "inversion", options=f"--config {tmp_path}/settings")
    assert done.returncode == 99 and "lock-order" in done.stderr


@pytest.mark.parametrize("text, error", [
    ("\n[a]\n--gaurd=all", "settings:3: unknown option '--gaurd'"), ("frames=0", "settings:1: --frames takes a number"),
    ("[a\n", "settings:1: a heading is"), ("[a]\r\n\r\njson=x", "settings:3: --json holds for the whole run"),
    ("--guard all --underrun", "settings:1: a line holds one option"), ("config=x", "cannot be in such a file"),
    ("guard=all\n[a]\nproduction", "settings:3: --guard cannot be used with"), ("skip=no", "takes no value"),
    ("\n" * 300000, "longer than 256K"), ("ab\0c", "it is not text")], ids=lambda value: value[:20].replace("\0", ""))
def test_bad_settings_are_refused_with_their_line(tmp_path, text, error):
    result = configured(tmp_path, text, "echo ran")
    assert (result.status, result.stdout) == (125, "") and error in result.stderr
