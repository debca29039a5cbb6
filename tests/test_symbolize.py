"""`inquest symbolize` on logs as they arrive. The lookup of symbols and of .NET methods has its own tests."""
import json
import os
import re
import select
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, SANITIZED, TIMEOUT, build, execute, functions, fuzz, marked_line, run, run_bare

SAMPLES = ROOT / "tests" / "samples"
NOTE = "inquest: note: "
PREFIXES = {
    "journald": "Dec 25 12:00:{n:02} web app[{pid}]: ",
    "journald-iso": "2026-12-25T12:00:{n:02}+0000 web app[{pid}]: ",
    "journald-monotonic": "[ {n:4}.000123] web app[{pid}]: ",
    "logcat-brief": "E/app     ( {pid}): ",
    "logcat-threadtime": "12-25 12:00:{n:02}.123  {pid}  {pid} F app     : ",
    "compose": "web-{pid}  | ",
    "kubectl": "[pod/web-{pid}/app] 2026-12-25T12:00:{n:02}.123456789Z ",
    "ranks": "[{pid}] ",
}


def place(mark):
    return f"{PROGRAMS}/logged.c:{marked_line('logged.c', None, mark)}"


def symbolize(text, *options, status=0):
    data = text if isinstance(text, bytes) else text.encode()
    done = subprocess.run([SANITIZED, "symbolize", *options], input=data, capture_output=True, timeout=TIMEOUT)
    assert done.returncode == status and b"Sanitizer" not in done.stderr, done.stderr
    return done.stdout if isinstance(text, bytes) else done.stdout.decode()


def as_json(text, *options):
    return json.loads(symbolize(text, "--json", "-", *options))


def without_notes(text):
    return "".join(line for line in text.splitlines(True) if NOTE not in line)


def prefixed(text, prefix, pid=412):
    return "".join(prefix.format(n=n % 60, pid=pid) + line for n, line in enumerate(text.splitlines(True)))


def interleaved(*texts):
    return "".join(line for lines in zip(*(text.splitlines(True) for text in texts)) for line in lines)


@dataclass
class Program:
    path: Path
    build_id: str
    update: int  # whose first instruction is the store

    @staticmethod
    def built(*flags):
        path = build("logged.c", "-fcf-protection=none", *flags)
        return Program(path, re.search(r"Build ID: (\w+)", execute(["readelf", "-n", path]).stdout)[1],
                       int(re.search(r"(\w+) T update", execute(["nm", path]).stdout)[1], 16))

    def start(self, pid=412):
        return (f"inquest: crash: SIGSEGV on a write to 0x0   [logged, pid {pid}]\n"
                f'crashed in thread {pid} "main":\n  #00 [0] {self.update:#x} (pc)\n  #01 0x7f12345678\n')

    def table(self):
        return f"modules:\n  [0] {self.path} {{{self.build_id}}}\n"

    def report(self, pid=412):
        return self.start(pid) + self.table()


@pytest.fixture(scope="module")
def program():
    return Program.built()


@pytest.fixture(scope="module")
def other():
    return Program.built("-DOTHER")


def resolved(text):
    """What becomes of the frames that Program writes."""
    frames = rf"\1#00 store  {place('store')} (inlined)\2\1#00 update  {place('update')}\2"
    return re.sub(r"^(.*)#00 \[0\] 0x\w+ \(pc\)(\r?\n)", frames, text, flags=re.M)


def assert_names_the_crash(text, remark=""):
    assert f"store  {place('store')} (inlined){remark}\n" in text and f"update  {place('update')}{remark}\n" in text


def test_a_stripped_program_is_symbolized_from_its_log_alone(program, tmp_path):
    (tmp_path / "symbols").mkdir()
    execute(["objcopy", "--only-keep-debug", program.path, tmp_path / "symbols" / "anything"])
    execute(["strip", "-o", tmp_path / "my server", program.path])
    log = run_bare(tmp_path / "my server").stderr
    (tmp_path / "my server").unlink()
    text = symbolize(log, "--symbols", tmp_path / "symbols")
    assert_names_the_crash(text)
    assert f"#01 main  {place('main')}\n" in text
    assert symbolize(text, "--symbols", tmp_path / "symbols") == text
    finding, = as_json(log, "--symbols", tmp_path / "symbols")["findings"]
    assert (finding["kind"], finding["signal"], finding["program"]) == ("crash", "SIGSEGV", "my server")
    assert functions(finding["stacks"]["access"])[:3] == ["store", "update", "main"]

    unresolved = symbolize(log)
    assert re.search(r"#00 \[0\] 0x\w+ \(pc\)", unresolved) and re.search(f"{NOTE}.*{program.build_id}", unresolved)
    assert symbolize(unresolved) == unresolved


@pytest.mark.parametrize("guard", ["all", "off"])
def test_console_reports_and_records_say_what_the_launcher_says(program, guard, tmp_path):
    def facts(finding):
        stacks = {role: [(frame.get("function"), frame.get("line")) for frame in frames]
                  for role, frames in finding["stacks"].items()}
        return finding["kind"], finding["noticed"], stacks, finding["stack_ends"]

    expected = facts(run(program.path, "freed", options=[f"--guard={guard}"]).finding)
    log = run_bare(program.path, "freed", options=f"--guard={guard}").stderr
    assert facts(as_json(log)["findings"][0]) == expected
    run_bare(program.path, "freed", options=f"--guard={guard} --out {tmp_path}")
    assert facts(as_json("", tmp_path)["findings"][0]) == expected


def test_a_leak_keeps_its_figures(program):
    log = ("inquest: leak: 1,900 bytes in 100 blocks of 19 that only leaked blocks point to   [logged, pid 7]\n"
           f"allocated:\n  #00 malloc\n  #01 [0] {program.update + 1:#x}\n  ... more frames\n{program.table()}")
    finding, = as_json(log)["findings"]
    assert [finding[key] for key in ("class", "bytes", "blocks", "each")] == ["indirect", 1900, 100, 19]
    assert functions(finding["stacks"]["allocated"]) == ["malloc", "store", "update"]


def test_other_threads_and_frames_that_are_left_out(program):
    frame = f"[0] {program.update:#x} (pc)\n"
    log = (program.start().replace("\n", "\ncause: it broke\n", 1) + "  ... 9 more frames like the one above\n"
           f'  #02 0x7f12345679\nthread 5 "a":\n  #00 {frame}thread 6 "b": as thread 5\n{program.table()}')
    assert symbolize(log) == resolved(log)
    result = as_json(log)
    assert result["findings"][0]["notes"] == ["cause: it broke", "the log leaves out frames within the access stack"]
    first, second = result["reports"][0]["stacks"]
    assert (first["name"], functions(first["frames"]), second["same_as"]) == ("a", ["store", "update"], 5)


@pytest.mark.parametrize("logger", PREFIXES)
def test_processes_are_told_apart_by_their_prefixes(program, other, logger):
    log = interleaved(prefixed(program.report(412), PREFIXES[logger], 412),
                      prefixed(other.report(413), PREFIXES[logger], 413), "noise\n" * 6)
    assert symbolize(log) == resolved(log) != log
    assert sorted(finding["pid"] for finding in as_json(log)["findings"]) == [412, 413]


def test_container_logs(program):
    log = prefixed(program.report(), "2026-12-25T12:00:{n:02}.5Z stderr F ")
    assert symbolize(log) == resolved(log)
    wrapped = "".join(json.dumps({"log": line, "stream": "stderr"}, separators=",:") + "\n"
                      for line in program.report().splitlines(True))
    assert "".join(json.loads(line)["log"] for line in symbolize(wrapped).splitlines()) == resolved(program.report())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_windows_files(program, encoding):
    log = (program.report() + "café\n").replace("\n", "\r\n")
    assert symbolize(log.encode(encoding)) == resolved(log).encode()


@pytest.mark.parametrize("blanks", [" ", "^ +", "(?<= ) "])
def test_no_break_spaces(program, blanks):
    log = re.sub(blanks, lambda found: "\xa0" * len(found[0]), program.report(), flags=re.M)
    assert "\xa0" in log and symbolize(log).replace("\xa0", " ") == resolved(program.report())


def test_a_no_break_space_in_a_path_stays():
    report, = as_json("#0 0x1139 (/my\xa0programs/shop+0x1139)\n")["reports"]
    assert report["stacks"][0]["frames"][0]["module"] == "/my\xa0programs/shop"


def test_a_check_whose_heading_is_lost():
    finding, = as_json("inquest: lock-misuse: it is not held   [shop, pid 4]\n  #00 free\n")["findings"]
    assert functions(finding["stacks"]["access"]) == ["free"]


def test_other_lines_pass_through_unchanged():
    data = b"plain\n\xff\x00\x1b[1m#00 [0] 0x1\r\n\n{\n \"a\": [1]\n}\nf() {\n#1 fan\n[0] x {}\n"
    data += b"y" * 3000000 + b"\rend"
    assert symbolize(data) == data


def test_reports_that_are_cut_short(program, other):
    headless = other.report().split("\n", 2)[2]
    assert symbolize(headless + program.report()) == resolved(headless + program.report())
    for lost in program.start(), program.start() + "modules:\n":
        for rest in other.report(413), headless, other.report(413) + "noise\n" * 10010 + program.report():
            text = symbolize(lost + rest)
            assert without_notes(text) == lost + resolved(rest)
            assert text.startswith(lost + NOTE + "a report's module table is ") and symbolize(text) == text
    assert as_json(program.start())["findings"][0]["stack_ends"] == {"access": "cut"}


def test_no_frame_meets_a_table_that_may_be_of_another_report(program, other):
    for log in (program.start(412) + other.start(413) + program.table() + other.table(),
                interleaved(program.report(412), other.report(413)),
                other.start(1) + program.start(2) + other.table() + "modules:\n" + other.start(3) + program.table() +
                other.table().removeprefix("modules:\n")):
        text = symbolize(log)
        assert without_notes(text) == log and "interleaved" in text
        assert as_json(log)["findings"] == []
    twins = interleaved(program.report(412), program.report(413))
    assert without_notes(symbolize(twins)) == resolved(twins)


def test_a_file_of_another_build_is_not_used(program, other):
    log = program.report().replace(str(program.path), str(other.path))
    text = symbolize(log)
    assert without_notes(text) == log and program.build_id in text.splitlines()[-1]


def test_modules_outside_the_table(program):
    folder = ["--symbols", program.path.parent]
    assert_names_the_crash(symbolize(f"  #00 (in logged) {program.update:#x} (pc)\n", *folder), " (unverified)")
    assert_names_the_crash(symbolize(f"  #00 (in x {{{program.build_id}}}) {program.update + 1:#x}\n", *folder))


def test_names_stay_text(program, tmp_path):
    path = shutil.copy(program.path, tmp_path / "a\x1b[2J\nb")
    execute(["strip", "-g", path])
    text = symbolize(program.report().replace(str(program.path), f"{tmp_path}/a\\x1b[2J\\x0ab"))
    assert "#00 update  a\\x1b[2J\\x0ab+0x" in text and "\x1b" not in text


def test_a_pipe_is_answered_as_it_goes(program):
    def exchange(sent, expected):
        os.write(process.stdin.fileno(), sent.encode())
        received = b""
        while len(received) < len(expected.encode()):
            assert select.select([process.stdout], [], [], TIMEOUT)[0]
            received += os.read(process.stdout.fileno(), 65536) or b"the end"
        assert received.decode().startswith(expected)

    with subprocess.Popen([SANITIZED, "symbolize"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        exchange("hello\n", "hello\n")
        header, heading, frames = program.start().split("\n", 2)
        exchange(program.start(), f"{header}\n{heading}\n")
        exchange(program.table(), resolved(frames) + program.table())
        lost = "  #00 [0] 0x1\nmodules:\n  [0] /nowhere {0123}\n"
        exchange(lost, lost + NOTE)
    assert process.returncode == 0


@pytest.mark.parametrize("flags", [(), ("-rdynamic",), ("-no-pie",)])
@pytest.mark.parametrize("environment", [{}, {"AS_STRINGS": "1"}])
def test_glibc_backtraces(flags, environment):
    log = execute([Program.built(*flags).path, "backtrace"], env=environment).stderr
    text = symbolize(log)
    assert_names_the_crash(text, " (unverified)")  # the frame after the signal's is no return address
    assert f"print_backtrace  {place('handler')} (unverified)\n" in text and f"main  {place('main')} (" in text
    assert symbolize(text) == text
    report, = as_json(log)["reports"]
    assert report["form"] == "backtrace" and report["stacks"][0]["frames"][0]["unverified"]


def test_a_backtrace_is_checked_against_the_file(other):
    line = f"{other.path}(update+0x1)[0x55d000000{(other.update + 17) % 4096:03x}]\n"
    text = symbolize(line)
    assert without_notes(text) == line and "another build" in text


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-Wl,-z,noseparate-code",)])
def test_kernel_lines(flags, other, tmp_path):
    program = Program.built(*flags)
    offset, start, size = (int(word, 16) for word in re.search(
        r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", execute(["readelf", "-lW", program.path]).stdout).groups())
    base, length = (0 if "-no-pie" in flags else 0x55d000000000) + start, -(-size // 4096) * 4096
    ip, position = base + program.update - start, offset + program.update - start
    execute(["objcopy", "--only-keep-debug", program.path, tmp_path / "logged"])
    mapping = f"logged[{base:x}+{length:x}]"
    log = (f"[   17.5] logged[9]: segfault at 0 ip {ip:016x} sp 00007ffc00000000 error 6 in {mapping}\n"
           f"kernel: logged[9]: segfault at 0 ip {ip:016x} sp 00007ffc00000000 error 6 in "
           f"logged[{position:x},{base:x}+{length:x}] likely on CPU 1 (core 1, socket 0)\n"
           f"traps: logged[9] general protection fault ip:{ip:x} sp:7ffc00000000 error:0 in {mapping}\n")
    for folder in program.path.parent, tmp_path:
        text = symbolize(log, "--symbols", folder)
        assert all(f"{line} => store  {place('store')} (inlined) (unverified)\n" in text for line in log.splitlines())
        assert text.count(f" => update  {place('update')} (unverified)\n") == 3
        assert symbolize(text, "--symbols", folder) == text
    assert without_notes(symbolize(log, "--symbols", other.path.parent)) == log


def test_sanitizer_frames():
    path = build("logged.c", "-fsanitize=address")
    text = symbolize(execute([path, "freed"], env={"ASAN_OPTIONS": "symbolize=0"}).stderr)
    for function, mark in ("store", "store"), ("main", "main"), ("main", "release"), ("main", "allocation"):
        assert re.search(rf"#\d 0x\w+ in {function}  {place(mark)} ", text)
    assert symbolize(text) == text


def test_frames_with_build_ids(program, other):
    folder, identity = ["--symbols", program.path.parent], f" (BuildId: {program.build_id})\n"
    for start in (f"    #0 0x55d000001000  (/gone/app+{program.update:#x})",
                  f"F DEBUG   :       #00 pc {program.update:016x}  /data/app/libx.so (update+0)",
                  f"  #00 pc {program.update:08x}  /data/base.apk!libx.so (offset 0x1000) (ns::f(int)+4)"):
        text = symbolize(start + identity, *folder)
        assert_names_the_crash(text)
        assert symbolize(text, *folder) == text
    by_name = f"  #00 pc {program.update:08x}  /system/bin/logged (update+0)\n"
    assert_names_the_crash(symbolize(by_name, *folder), " (unverified)")
    assert "another build" in symbolize(by_name, "--symbols", other.path.parent)


def test_what_cannot_be_resolved_stays_and_is_named():
    log = (SAMPLES / "forms.log").read_text()
    text = symbolize(log)
    assert without_notes(text).startswith(log[:log.index("{\n")]) and text.endswith("the last line\n")
    assert "  #01 Shop.Cart.Add()  Shop.dll (token 0x6000001, IL 0x0)\n" in text
    assert symbolize(text) == text
    result = as_json(log)
    for identity in "7ca352d4ae65", "00112233", "0f1e2d3c", "1f1e2d3c", "aabbccdd", "99887766", "Extra.dll":
        assert any(identity in note and note.replace("\x01", "\\x01") in text for note in result["notes"])
    finding, = result["findings"]
    assert len(finding["stacks"]["access"]) == 4 and finding["threads"]["access"] == {"tid": 415, "name": "worker"}
    forms = {(report["form"], report.get("pid")): report["stacks"] for report in result["reports"]}
    assert {form for form, _ in forms} == {"inquest", "dotnet", "backtrace", "kernel", "sanitizer", "tombstone"}
    crashed, idle = forms["dotnet", 7001]
    assert (crashed["tid"], crashed["crashed"], idle["frames"]) == (0x1b5b, True, [])
    assert [frame.get("managed", False) for frame in crashed["frames"]] == [True, True, True, False, True, True, False]


def test_records_in_a_log():
    record = (SAMPLES / "record-1.json").read_text()
    alone = symbolize(record)
    assert alone.startswith("inquest: use-after-free: read of") and "7ca352d4ae65" in alone
    assert symbolize(alone) == alone
    assert symbolize(f"before\n{record}{record.strip()}{record}after\n") == f"before\n{alone * 3}after\n"
    assert symbolize(json.dumps(json.loads(record), indent=2, sort_keys=True)) == alone
    log = interleaved(*(prefixed(record, PREFIXES["journald"], pid) for pid in (1, 2)))
    assert symbolize(log) == "".join(prefixed(alone, "Dec 25 12:00:00 web app[{pid}]: ", pid) for pid in (1, 2))


def test_a_very_long_line_of_json():
    threads = [{"stack_frames": [{"is_managed": "true", "method_name": "A.B" + "c" * 5000}]}] * 300
    assert symbolize(json.dumps({"payload": {"threads": threads}})).count("#00 A.B") == 300


@pytest.mark.parametrize("damage", [lambda text: text[:500] + "\n",
                                    lambda text: text.replace('"module":1', '"module":9'),
                                    lambda text: text.replace('"pid":', '"pid"')])
def test_a_damaged_record_is_an_error_and_the_rest_is_read(program, damage, tmp_path):
    log = "first\n" + damage((SAMPLES / "record-1.json").read_text()) + program.report()
    (tmp_path / "log").write_text(log)
    done = execute([SANITIZED, "symbolize", "log"], cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, resolved(log))
    assert done.stderr.startswith("inquest: log, line 2: a record is damaged")


def test_bare_addresses(program):
    expected = f"{{0:#x}} store  {place('store')} (inlined)\n{{0:#x}} update  {place('update')}\n"
    assert symbolize("", "-e", program.path, hex(program.update), "0") == expected.format(program.update) + "0x0 ??\n"
    moved = 0x55d000000000 + program.update
    assert symbolize(f"{moved:x}\r\n\n", "-e", program.path, "--base", "0x55d000000000") == expected.format(moved)
    fixed = Program.built("-no-pie")
    named, = as_json("", "-e", fixed.path, "--base", "400000", hex(fixed.update))["addresses"]
    assert functions(named["frames"]) == ["store", "update"]


@pytest.mark.parametrize("words, status, message", [
    (["/nowhere"], 1, "cannot read /nowhere"),
    ([PROGRAMS], 1, "holds no records"),
    (["--symbols", "/nowhere"], 1, "cannot look for symbols"),
    (["-e", SAMPLES / "forms.log", "1"], 1, "is not an ELF"),
    (["-e", SANITIZED, "main"], 2, "'main' is not an address"),
    (["--base", "1"], 2, "--base goes with -e"),
    (["--json", "log", "log"], 2, "which is an input"),
])
def test_refusals(words, status, message, tmp_path):
    (tmp_path / "log").touch()
    done = execute([SANITIZED, "symbolize", *words], cwd=tmp_path)
    assert done.returncode == status and message in done.stderr


def test_damaged_input_never_crashes(tmp_path):
    fuzz("log", 40, SAMPLES / "forms.log")  # a search for an assembly is slow, so most rounds go without tokens
    (tmp_path / "log").write_text((SAMPLES / "forms.log").read_text().replace("0x600000", "0x10"))
    fuzz("log", 500, tmp_path / "log")
    fuzz("log", 500, SAMPLES / "memcheck.log")
    fuzz("record", 400, SAMPLES / "record-1.json", SAMPLES / "record-1-check.json")
