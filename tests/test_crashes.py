"""The crash reporter: under `run`, under `catch`, and preloaded or linked by itself."""
import json
import os
import re
import signal
import subprocess
from collections import Counter

import pytest

from commands import answers
from harness import AGENT, INQUEST, ROOT, SANITIZED, build, execute, functions, kernel_core, line_in, marked_line, run

REPORTER = AGENT.parent / "libinquest-crash.so"
FAULT_LINE = marked_line("crashes.c", None, "faults")


@pytest.fixture(params=["catch", "run", "sanitized-catch"])
def crash(request):
    def run_case(*words, source="crashes.c"):
        return run(build(source), *words, verb=request.param.split("-")[-1],
                   inquest=SANITIZED if "sanitized" in request.param else INQUEST)
    return run_case


def bare(*words, options="", library=REPORTER, **more):
    return execute([build("crashes.c"), *words], env={"LD_PRELOAD": str(library), "INQUEST_OPTIONS": options}, **more)


def record_in(folder):
    [path] = folder.iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    return json.loads(path.read_text())


@pytest.mark.parametrize("case, name, cause", [
    ("null_write", "SIGSEGV", "followed a null pointer, or one near null (16 bytes in)"),
    ("read_only", "SIGSEGV", "that memory is read-only (/"),
    ("unmapped", "SIGSEGV", "nothing is mapped at that address"),
    ("no_address", "SIGSEGV", "a pointer that is no address at all"),
    ("beyond_the_file", "SIGBUS", "beyond the end of its file"), ("divide", "SIGFPE", "divided an integer by zero"),
    ("trap", "SIGILL", "a trap that the compiler placed"), ("breakpoint", "SIGTRAP", "a breakpoint"),
    ("forbidden_call", "SIGSYS", "forbids system call 110"), ("aborts", "SIGABRT", "it called abort"),
    ("assertion", "SIGABRT", "Assertion `OPAQUE(1) == 2' failed."),
    ("null_call", "SIGSEGV", "called, jumped or returned through a null pointer"),
    ("wild_call", "SIGSEGV", "where nothing is mapped"), ("smashed_stack", "SIGSEGV", "the stack has been overwritten"),
    ("wild_stack_pointer", "SIGSEGV", "nothing is mapped"), ("inside_the_loader", "SIGSEGV", "null pointer"),
    ("fault_in_the_reporter", "SIGABRT", "it called abort"),
])
def test_each_crash_has_its_cause_and_keeps_its_signal(crash, case, name, cause):
    result = crash(case)
    assert result.status - 128 == -execute([build("crashes.c"), case]).returncode == signal.Signals[name]
    assert (result.finding["kind"], result.finding["signal"]) == ("crash", name) and cause in result.finding["cause"]
    assert f"\ncause: {result.finding['cause']}\n" in result.stderr
    names = functions(result.finding["stacks"]["access"])
    if case in ("smashed_stack", "wild_stack_pointer"):
        assert names == [case] and result.finding["stack_ends"]["access"] == "cut"
    else:
        assert names[names.index(case) + 1] == "main"


def test_a_return_to_nowhere_has_no_caller(crash, tmp_path):
    core = kernel_core(tmp_path, build("crashes.c"), "wild_return")
    why, trace = answers(core, "why", "bt")
    for stack in crash("wild_return").finding["stacks"]["access"], why["finding"]["stacks"]["access"], trace["frames"]:
        assert stack == [{"address": "0x123456789000"}]


def test_every_stack_has_the_function_that_called_null(tmp_path):
    trace = answers(kernel_core(tmp_path, build("crashes.c"), "null_call"), "bt")[0]
    assert functions(trace["frames"])[1:3] == ["null_call", "main"]
    names = functions(run(build("crashes.c"), "null_call_into_a_handler").finding["stacks"]["access"])
    assert names[names.index("main") - 1] == "null_call_into_a_handler" and "give_up" in names


@pytest.mark.parametrize("case, exception", [
    ("uncaught", "shop::SoldOut"), ("through_noexcept", "shop::SoldOut"), ("abort_while_catching", None)])
def test_an_uncaught_exception_is_named(crash, case, exception):
    assert crash(case, source="exceptions.cc").finding.get("exception") == exception


def test_glibc_has_the_last_word_inside_malloc():
    finding = run(build("crashes.c"), "inside_malloc", verb="catch").finding
    assert finding["message"] == "malloc(): corrupted top size" and "'inquest run'" in finding["next"]
    assert "inside_malloc" in functions(finding["stacks"]["access"])


@pytest.mark.parametrize("case", ["overflow", "overflow_in_thread", "overflow_in_c11_thread", "overflow_in_fiber",
                                  "overflow_in_a_destructor", "overflow_with_a_handler_that_has_no_stack"])
def test_a_stack_overflow_is_called_so_and_folded(crash, case):
    result = crash(case)
    stack = result.finding["stacks"]["access"]
    assert (result.status, result.finding["kind"],
            result.finding["stack_ends"]["access"]) == (139, "stack-overflow", "whole")
    [fold] = [frame for frame in stack if "omitted" in frame]
    assert fold["period"] == 2 and fold["omitted"] > 1000 and len(stack) < 12 and "recurse" in functions(stack)
    assert re.search(r"\n  \.\.\. [\d,]+ more frames that repeat the 2 above\n", result.stderr)


def test_other_stack_overflows(crash):
    finding = crash("overflow_without_a_cycle").finding
    assert finding["kind"] == "stack-overflow" and "main" in functions(finding["stacks"]["access"])
    assert sum(frame.get("omitted", 0) for frame in finding["stacks"]["access"]) > 100000
    assert crash("overflow_by_one_frame").finding["kind"] == "stack-overflow"


def test_every_thread_is_shown_with_its_name_and_registers(crash):
    result = crash("among_threads", 600)
    crashed, *others = result.finding["all_threads"]
    assert crashed["crashed"] and functions(crashed["frames"]) == functions(result.finding["stacks"]["access"])
    assert len({thread["tid"] for thread in others}) == 600 and result.finding["mapping"] is None
    assert all(thread["name"] == "idler" and "pause_for_ever" in functions(thread["frames"]) for thread in others)
    assert len({thread["registers"]["rsp"] for thread in others}) == 600


def test_gdb_sees_the_same_registers_at_the_death(tmp_path):
    shown = execute(["gdb", "-batch", "-ex",
                     f"set exec-wrapper env LD_PRELOAD={REPORTER} INQUEST_OPTIONS=--out={tmp_path}",
                     "-ex", "run", "-ex", "continue", "-ex", "info registers", "--args", build("crashes.c"),
                     "null_write"])
    theirs = dict(re.findall(r"^(r\w+) +(0x\w+)", shown.stdout, re.M))
    registers = record_in(tmp_path)["threads"][0]["registers"]
    assert len(registers) == 17 and registers == {name: theirs[name] for name in registers}


def test_many_threads_at_once_give_one_report(crash):
    result = crash("all_at_once")
    assert (result.status, result.finding["count"], len(result.finding["all_threads"])) == (139, 1, 17)
    assert bare("all_at_once").stderr.count("inquest: crash") == 1


@pytest.mark.parametrize("how, status", [("exit", 3), ("_exit", 3), ("abort", 134), ("fault", 139), ("raise", 139),
                                         ("unblock", 139), ("fork", 139), ("sigkill", 137), ("sigterm", 143),
                                         ("probe", 134),
                                         ("kill", 139), ("return", 139)])
def test_a_fault_that_the_handler_does_not_survive_is_reported(crash, how, status):
    result = crash("handled", how)
    assert result.status == status == execute(["sh", "-c", f"{build('crashes.c')} handled {how}; exit $?"]).returncode
    assert (result.finding["signal"], result.finding["address"], result.finding["count"]) == ("SIGSEGV", "0x10", 1)
    assert functions(result.finding["stacks"]["access"])[:2] == ["fault", "fault_with_handler"]
    assert line_in(result.finding["stacks"]["access"], "crashes.c") == FAULT_LINE


def test_abort_is_reported_though_its_handler_returns(crash):
    result = crash("abort_with_a_handler")
    assert (result.status, result.stdout, result.finding["handled"]) == (134, "survived raise\n", True)
    assert "abort" in functions(result.finding["stacks"]["access"])


def test_a_fault_that_the_handler_recovers_from_is_no_crash(crash):
    crash("handled", "jump").assert_clean()
    assert crash("write_barrier").assert_clean().stdout == "done\n"


def test_children_report_for_themselves(crash):
    assert [(finding["signal"], finding["count"]) for finding in crash("in_children").findings] == [
        ("SIGSEGV", 2), ("SIGABRT", 1)]


def test_a_signal_from_outside_names_its_sender():
    with subprocess.Popen(["cat"], env={"LD_PRELOAD": str(REPORTER)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGABRT)
        assert f"cause: process {os.getpid()} sent the signal" in process.stderr.read()


@pytest.mark.parametrize("library", [REPORTER, AGENT], ids=["reporter", "agent"])
@pytest.mark.parametrize("words, printed, kept", [
    (["with_nothing_to_lean_on"], True, True), (["no_descriptors"], True, True),
    (["full_disk"], True, False),
    (["blocked_stderr"], False, True), (["broken_stderr"], False, True), (["traps_for_the_reporter"], True, False),
], ids=str)
def test_the_report_gets_out_of_a_hard_place(words, printed, kept, library, tmp_path):
    done = bare(*words, options=f"--out {tmp_path}", library=library)
    assert done.returncode == -signal.SIGSEGV
    assert bool(re.search(r"^crashed in thread .*\n  #00 \[0] 0x\w+ \(pc\)\n.*^modules:\n", done.stderr,
                          re.M | re.S)) == printed
    if kept:
        record = record_in(tmp_path)
        assert record["crash"]["mapped"] == "nothing"
        assert len(record["threads"]) == (1 if words[0].endswith("stderr") else 2)
    else:
        assert list(tmp_path.iterdir()) == []


def test_no_other_signal_gets_ahead_of_the_fatal_one():
    assert bare("alarm_during_the_report").returncode == -signal.SIGSEGV


def test_a_death_without_a_report_is_mentioned():
    result = run(build("crashes.c"), "with_the_signal_really_blocked", verb="catch")
    assert (result.status, result.stderr) == (139,
                                              "inquest: the program was ended by SIGSEGV, and there is no report\n")


def test_a_mistake_in_its_options_does_not_stop_the_program():
    done = bare("null_write", options="--bogus")
    assert done.returncode == -signal.SIGSEGV and "unknown option '--bogus'\ninquest: crash: " in done.stderr


def test_the_reporter_calls_nothing_that_is_unsafe_in_a_handler():
    safe = {"memcpy", "memmove", "memset", "memcmp", "strlen", "strchr", "strcspn", "strncmp", "strstr", "strspn",
            "strcmp",
            "sigaddset", "sigabbrev_np", "strerrordesc_np", "getauxval", "_dl_find_object", "__errno_location"}
    at_start_or_thread_creation = {"gnu_get_libc_version", "pthread_key_create", "pthread_setspecific",
                                   "__register_atfork",
                                   "on_exit", "pthread_attr_init", "pthread_attr_destroy", "pthread_attr_getstacksize",
                                   "_IO_list_lock", "_IO_list_unlock", "_IO_list_resetlock"}
    data = {"environ", "__environ", "_r_debug", "__libc_stack_end", "__libc_single_threaded"}
    imports = set(re.findall(r" U (\w+)", execute(["nm", "-D", REPORTER]).stdout))
    assert "_dl_find_object" in imports and imports - safe - at_start_or_thread_creation - data == set()
    assert not re.search(r" [TWi] (malloc|free|memcpy|mmap)\b", execute(["nm", "-D", REPORTER]).stdout)


@pytest.mark.parametrize("library", [REPORTER, AGENT], ids=["reporter", "agent"])
def test_a_thousand_crashes_at_random_moments_give_a_thousand_reports(library):
    done = bare("at_random_moments", 1000, library=library, options="--leaks=off")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert Counter(re.findall(r"^inquest: (.*?)   \[", done.stderr,
                              re.M)) == {"crash: SIGSEGV on a write to 0x10": 1000}
    assert done.stderr.count("\nmodules:\n") == 1000


@pytest.mark.parametrize("budget", [1, 600, 1000, 4000])
def test_the_budget_drops_other_threads_and_counts_them(budget):
    report = bare("among_threads", 300, options=f"--log-budget {budget}").stderr
    crashed = re.search(r"^crashed in .*\n((?:  #.*\n)+)", report, re.M)[1]
    assert crashed.count("\n") == 6 and (len(report) <= budget or "\nthread" not in report)
    assert set(re.findall(r"#\d+ \[(\d+)]", report)) == set(re.findall(r"^  \[(\d+)] \S+ \{\w{40}}$", report, re.M))
    omitted = int(re.search(r"^omitted: (\d+) threads$", report, re.M)[1])
    assert len(re.findall(r"^thread \d+", report, re.M)) + omitted == 300
    assert len(report) <= max(budget, 500)


def test_modules_beyond_the_table_are_named_in_place(tmp_path):
    (tmp_path / "link.c").write_text("int link(int (**rest)()) { return (*rest)(rest + 1) + 1; }\n")
    (tmp_path / "main.c").write_text("""#include <dlfcn.h>
        int main(int count, char **paths) {
            static int (*chain[99])();
            for (int i = 1; i < count; i++) chain[i] = dlsym(dlopen(paths[i], RTLD_NOW), "link");
            return chain[1](chain + 2);
        }""")
    subprocess.run("gcc -w -shared -fPIC link.c -o 0.so && gcc main.c && for i in $(seq 70); do cp 0.so $i.so; done",
                   shell=True, check=True, cwd=tmp_path)
    report = execute(["./a.out", *(f"./{i}.so" for i in range(1, 71))], cwd=tmp_path,
                     env={"LD_PRELOAD": str(REPORTER), "INQUEST_OPTIONS": "--frames 99"}).stderr
    assert re.search(r"^  #63 \[63] 0x\w+\n  #64 \(in 6\.so \{\w+}\) 0x\w+$", report, re.M)


def test_it_can_be_linked_and_gives_way_to_the_whole_agent(tmp_path):
    source = """#include <inquest/crash.h>
        int main(int count, char **words) { if (inquest_crash_configure(words[1])) return 9; __builtin_trap(); }
    """
    program = tmp_path / "linked"
    subprocess.run(["gcc", "-xc", "-", "-I", ROOT / "include", "-L", REPORTER.parent, f"-Wl,-rpath,{REPORTER.parent}",
                    "-Wl,--as-needed", "-linquest-crash", "-o", program], input=source, text=True, check=True)
    done = execute([program, "--out records"], cwd=tmp_path)
    assert done.returncode == -signal.SIGILL and record_in(tmp_path / "records")["signal"] == signal.SIGILL
    refused = execute([program, "--guard=all"])
    assert refused.returncode == 9 and "not for crash reports: --guard" in refused.stderr
    for verb in "run", "catch":
        result = run(program, "--frames=9", verb=verb)
        assert (result.status, result.finding["count"], result.stderr.count("inquest: crash")) == (132, 1, 1)


def test_catch_is_silent_and_leaves_the_allocator_alone():
    result = run(build("bugs.c"), "overflow_into_slack", verb="catch").assert_clean()
    assert (result.stdout, result.stderr) == ("done\n", "")
    refused = execute([INQUEST, "catch", "--guard=all", "true"])
    assert refused.returncode == 125 and "--guard is an option of 'inquest run' only" in refused.stderr


@pytest.mark.parametrize("case", ["among_threads", "overflow_in_thread"])
def test_a_stripped_program_is_symbolized_elsewhere_from_its_log_alone(case, tmp_path):
    deployed, archive = tmp_path / "deployed", tmp_path / "archive"
    deployed.mkdir()
    archive.mkdir()
    subprocess.run(["strip", "-o", deployed / "server", build("crashes.c")], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", build("crashes.c"), archive / "1"], check=True)
    log = execute(["./server", case, 2], cwd=deployed, env={"LD_PRELOAD": str(REPORTER)}).stderr
    (deployed / "server").unlink()
    done = execute([SANITIZED, "symbolize", "--symbols", ".", "--json", "-"], input=log, cwd=archive)
    [later] = json.loads(done.stdout)["findings"]
    now = run(build("crashes.c"), case, 2, verb="catch").finding
    assert (later["kind"], later["signal"]) == (now["kind"], now["signal"])
    places = [{(frame.get("function"), frame.get("line")) for frame in finding["stacks"]["access"][1:]}
              for finding in (later, now)]
    assert places[0] == places[1] and len(places[0]) > 3
