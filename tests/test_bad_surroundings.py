"""Every command with a full disk, a closed pipe, Ctrl-C and a planted link; and the parsers of settings, fuzzed."""
import fcntl
import json
import os
import shutil
import signal
import subprocess
import tempfile
import termios

import pytest

from commands import command
from harness import INQUEST, ROOT, TIMEOUT, build, execute, fuzz, run_bare
from waiter import await_rest, waiting

SAMPLES = ROOT / "tests" / "samples"
NOBODY = 65534
PID = object()
REPORTERS = {
    "leaks": [SAMPLES / "snapshot-1.snapshot"], "memory": [PID], "symbolize": [SAMPLES / "forms.log"], "stacks": [PID],
    "profile": [PID, "--probes", "2"], "analyze": [PID], "inspect": [PID, "-c", "threads"],
    "triage": [SAMPLES / "forms.log"],
    "ps": [], "doctor": []}
PRINTERS = {**REPORTERS, "dump": [PID, "--mini", "-o", "-"], "gdb-script": [], "completion": ["bash"], "help": ["run"],
            "--help": [], "--version": []}


@pytest.fixture(scope="module")
def line_of():
    with waiting("at_rest") as process:
        yield lambda name: [name, *(str(process.pid if word is PID else word) for word in PRINTERS[name])]


def into(output, line):
    return subprocess.run([INQUEST, *line], stdout=output, stderr=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True,
                          timeout=TIMEOUT)


@pytest.mark.parametrize("name", PRINTERS)
def test_a_full_disk_is_a_failure_that_is_named(line_of, name):
    with open("/dev/full", "w") as full:
        done = into(full, line_of(name))
    assert done.returncode == 1 and "No space left on device" in done.stderr, done.stderr


@pytest.mark.parametrize("name", PRINTERS)
def test_a_closed_pipe_ends_it(line_of, name):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert into(pipe, line_of(name)).returncode in (-signal.SIGPIPE, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("line", [["symbolize", "--json", "out"], ["triage", "-", "-o", "out", "--json", "more"],
                                  ["dump", "--from-kernel", "-o", "out"]], ids=lambda line: line[0])
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, line, number):
    (tmp_path / "out").write_text("old")
    with subprocess.Popen(["env", "--default-signal", INQUEST, *line], stdin=subprocess.PIPE, cwd=tmp_path) as process:
        if line[0] == "dump":  # its file is opened once the head of the core has come
            process.stdin.write(subprocess.check_output(["zstdcat", SAMPLES / "dump-1.core.zst"]) + bytes(5 << 20))
        while not (tmp_path / "out.part").exists():
            assert process.poll() is None
        await_rest(process.pid)
        process.send_signal(number)
        assert process.wait(TIMEOUT) == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.fixture
def planted(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "link").symlink_to(tmp_path / "precious")
    os.lchown(tmp_path / "link", NOBODY, NOBODY)
    yield tmp_path / "link"
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.needs_root
@pytest.mark.parametrize("name", [name for name in REPORTERS if name != "inspect"])
def test_json_is_not_written_through_a_planted_link(line_of, planted, name):
    done = command(*line_of(name), "--json", planted)
    assert done.returncode == 1 and "a link that another user has made" in done.stderr


@pytest.mark.needs_root
def test_nor_is_anything_else(line_of, planted):
    pid = line_of("stacks")[1]
    for line in [*(["run", option, planted, "true"] for option in ["--log", "--json", "--sarif", "--gen-suppressions"]),
                 ["memcheck", f"--log-file={planted}", "true"], ["dump", pid, "-o", planted],
                 ["inspect", pid, "-c", f"threads > {planted}"]]:
        done = command(*line)
        assert done.returncode != 0 and "a link that another user has made" in done.stderr, line
    assert "double-free" in run_bare(build("bugs.c"), "double_free", options=f"--log {planted}").stderr


@pytest.mark.parametrize("name", REPORTERS)
def test_a_report_does_not_replace_a_program(line_of, tmp_path, name):
    program = shutil.copy("/bin/true", tmp_path)
    done = command(*line_of(name), "--json", program)
    assert done.returncode == 2 and "a core or a program" in done.stderr and execute([program]).returncode == 0


@pytest.mark.parametrize("line", [["run", "--json"], ["catch", "--log"], ["memcheck", "--log-file"]])
def test_nor_when_its_name_is_forgotten(tmp_path, line):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    done = command(*line, "./script", "argument", cwd=tmp_path)
    assert done.returncode == 125 and (tmp_path / "script").read_text() == "#!/bin/sh\n"


@pytest.mark.parametrize("name", ["leaks", "memory", "profile", "analyze", "triage"])
@pytest.mark.parametrize("output, other", [("out", "./out"), ("-", "-")])
def test_two_outputs_do_not_share_a_file(line_of, tmp_path, name, output, other):
    line = line_of(name) + (["--format=folded"] if name == "leaks" else [])
    done = command(*line, "-o", output, "--json", other, cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", []) and "output" in done.stderr


@pytest.mark.parametrize("name", [name for name in REPORTERS if name != "doctor"])
def test_every_json_begins_alike(line_of, name):
    result = json.loads(command(*line_of(name), "--json", "-").stdout)
    assert result["format"] == 1 and isinstance(result["findings"], list)


def test_a_file_in_shared_memory_is_replaced_like_any_other():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        for _ in range(2):
            command("run", "--json", file.name, "true")
        assert json.load(file)["format"] == 1


def test_the_users_own_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "log")
    execute([INQUEST, "run", "--log", tmp_path / "link", build("bugs.c"), "double_free"])
    assert "double-free" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("option", ["--suppressions", "--config"])
def test_endless_settings_are_refused_within_little_memory(option):
    done = execute(["bash", "-c", f'ulimit -v 300000; "$0" run {option} <(yes "leak:a") true', INQUEST])
    assert done.returncode == 125 and "/dev/fd/" in done.stderr, done.stderr


def test_settings_that_come_through_a_pipe_in_pieces_are_read_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([INQUEST, "run", "--config", tmp_path / "pipe", "true"], stderr=subprocess.PIPE,
                          text=True) as process:
        with open(tmp_path / "pipe", "w") as pipe:
            print("quiet", file=pipe, flush=True)
            while fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) != bytes(4):
                assert process.poll() is None
            print("no-such-option", file=pipe)
        assert "pipe:2: unknown option" in process.stderr.read()


def test_running_out_of_memory_is_a_failure_that_is_named(tmp_path):
    frames = r"""print "1,", map { sprintf("%x,", ++$n) } 1 .. 200 and print "\n" while 1"""
    done = execute(["bash", "-c", 'perl -e "$1" | (ulimit -v 100000; "$0" leaks - --json out)', INQUEST, frames],
                   cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, []) and "inquest: out of memory" in done.stderr


def test_damaged_settings():
    fuzz("settings", 3000, *(SAMPLES / name for name in ["settings.conf", "grargs.txt", "options.txt", "triggers.txt"]))


def test_damaged_suppressions():
    fuzz("suppressions", 5000, SAMPLES / "known.supp")


def test_damaged_lines_of_the_shell():
    fuzz("shell_line", 1000, SAMPLES / "script.txt")


def test_suppressions_from_a_web_page(tmp_path):
    (tmp_path / "all.supp").write_text("{\n all\n Memcheck:Leak\n fun:*\n}\n".replace(" ", "\xa0"))
    done = command("run", "--keep-going", "--suppressions", tmp_path / "all.supp", build("bugs.c"), "realloc_of_freed")
    assert "1 finding suppressed" in done.stderr


def test_damaged_registers_and_mappings(tmp_path):
    (tmp_path / "registers").write_text("thread 1f" + " 7ffc0010" * 24 + "\nsignal 1f b 1 10 0\n")
    (tmp_path / "maps").write_text("55d000001000-55d000002000 r-xp 00001000 fe:00 412    /usr/bin/my app (deleted)\n"
                                   "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0      [stack]\n")
    fuzz("process_text", 2000, tmp_path / "registers", tmp_path / "maps")
