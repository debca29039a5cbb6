"""The command line, exit statuses, signals, the terminal and the channel."""
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import INQUEST, NAMESPACE, ROOT, TIMEOUT, build, execute, run


def start(script, *options, **more):
    return subprocess.Popen([INQUEST, "run", *options, "--", "sh", "-c", script, "sh", build("bugs.c")], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **more)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143),
                                            ("kill -KILL $$", 137), ("kill -SEGV $$", 139)])
def test_exit_status(script, status):
    assert run("sh", "-c", script).status == status


def test_a_program_that_cannot_be_run(tmp_path):
    (tmp_path / "data").write_text("text")
    missing, data = run("no-such-program", mode="sanitized"), run(tmp_path / "data")
    assert (missing.status, data.status) == (127, 126)
    assert "cannot run no-such-program: No such file" in missing.stderr and "Permission denied" in data.stderr


@pytest.mark.parametrize("words, message", [
    ("--guard=some true", "--guard takes auto|all|off, not 'some'"), ("--align 3 true", "a power of two from 1"),
    ("--frames 0 true", "from 1 to 256"), ("--quarantine 1X true", "a size such as 64K"), ("--fill 256 true", "255"),
    ("--quarantine 99999999999999999999G true", "a size"), ("--log -- true", "--log needs a value"),
    ("--keep-going=no true", "takes no value"), ("--nope true", "unknown option '--nope'"), ("--", "no program"),
    ("--log /no/such/log true", "cannot write to /no/such/log"), ("--out /dev/null true", "Not a directory"),
    ("--symbols /no/such true", "/no/such"),
])
def test_bad_usage(words, message):
    result = execute([INQUEST, "run", *words.split()])
    assert result.returncode == 125 and message in result.stderr


def test_help_and_unknown_commands():
    assert execute([INQUEST]).returncode == execute([INQUEST, "walk"]).returncode == 2
    assert re.fullmatch(r"inquest \d+\.\d+\.\d+\n", execute([INQUEST, "--version"]).stdout)
    manual = (ROOT / "docs" / "run.md").read_text()
    options = re.findall(r"^  (--[\w-]+)", execute([INQUEST, "run", "--help"]).stdout, re.M)
    assert len(options) > 10
    assert [option for option in options if not re.search(rf"^\|.* `{option}\b", manual, re.M)] == []


def test_streams_and_arguments_are_the_programs():
    result = run("sh", "-c", 'cat; echo "$1" >&2', "sh", "--guard", input="in\n", options=["--quiet"])
    assert (result.stdout, result.stderr) == ("in\n", "--guard\n")


def test_the_program_inherits_what_we_did():
    script = "import signal, os, sys; signal.signal(signal.SIGUSR1, signal.SIG_IGN); " \
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2]); " \
        "os.close(0); os.execvp(sys.argv[1], sys.argv[1:])"
    for command in (["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        prefix = [sys.executable, "-c", script]
        assert run(*command, prefix=prefix).assert_clean().stdout == execute([*prefix, *command]).stdout


def test_error_exitcode():
    script = ["sh", "-c", '"$1" double_free; exit 3', "sh", build("bugs.c")]
    assert [run(*script, options=options).status for options in ([], ["--error-exitcode=7"], ["--error-exitcode=0"])] \
        == [99, 7, 3]


def test_log_json_and_records(tmp_path):
    result = execute([INQUEST, "run", "--log", "log", "--json", "-", "--out", "kept/records", build("bugs.c"),
                      "double_free"], cwd=tmp_path)
    finding, = json.loads(result.stdout)["findings"]
    assert result.stderr == "" and finding["verdict"] in (tmp_path / "log").read_text()
    record, = (tmp_path / "kept" / "records").iterdir()
    assert record.name == f"inquest-{os.uname().nodename}-{finding['pid']}-1.json"
    assert record.stat().st_mode & 0o777 == 0o600
    assert json.loads(record.read_text())["block"]["site"] == finding["block"]["site"]


def test_nothing_is_left_on_disk(tmp_path):
    assert run(build("bugs.c"), "double_free", cwd=tmp_path).status == 99
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("limit, status, words", [
    ("-S -f 100", 99, "double_free"), ("-f 100", 125, "raise ulimit -f"), ("-s 100", 99, "double_free"),
])
def test_resource_limits(limit, status, words):
    result = run(build("bugs.c"), "double_free", prefix=["bash", "-c", f'ulimit {limit}; exec "$@"', "bash"])
    assert result.status == status and words in result.stderr


def test_a_full_disk_loses_no_report():
    result = execute([INQUEST, "run", "--log", "/dev/full", build("bugs.c"), "double_free"])
    assert result.returncode == 99 and "No space left" in result.stderr and "double-free: free of" in result.stderr
    assert execute([INQUEST, "run", "--json", "/dev/full", "true"]).returncode == 125


def test_a_childs_error_is_reported_when_it_happens():
    process = start('env -i "$1" double_free; read go; echo parent lives')
    assert "double-free" in process.stderr.readline()
    assert process.communicate("\n", TIMEOUT)[0] == "parent lives\n"
    assert process.returncode == 99


def test_many_children_fail_at_once():
    result = run("sh", "-c", 'for i in $(seq 60); do "$1" double_free & done; wait', "sh", build("bugs.c"),
                 mode="sanitized")
    assert result.finding["count"] == 60


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_signals_are_passed_on(name):
    process = start(f"trap 'exit 7' {name}; echo ready; read never",
                    preexec_fn=lambda: signal.signal(signal.Signals["SIG" + name], signal.SIG_DFL))
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.Signals["SIG" + name])
    assert process.wait(TIMEOUT) == 7


def test_a_pipe_closes_when_the_program_closes_it():
    process = start("exec >&-; read go")
    assert process.stdout.read() == ""
    process.communicate("\n", TIMEOUT)
    assert process.returncode == 0


def test_the_program_outlives_a_killed_launcher():
    process = start('echo ready; read go; "$1" double_free; echo "status $?"')
    assert process.stdout.readline() == "ready\n"
    process.kill()
    process.wait()
    output, errors = process.communicate("\n", TIMEOUT)
    assert output == "status 99\n" and "double-free" in errors and "modules:" in errors


def test_a_daemon_reports_to_the_log_after_the_launcher_has_gone(tmp_path):
    process = start('exec 3<&0; (read go <&3; cd /; "$1" double_free; echo done) &', "--log", "log", cwd=tmp_path)
    assert process.wait(TIMEOUT) == 0
    assert process.communicate("\n", TIMEOUT)[0] == "done\n"
    assert re.search("still running.*double-free", (tmp_path / "log").read_text(), re.S)


def test_job_control_on_a_terminal():
    shell, terminal = pty.fork()
    if shell == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], {"PS1": "PROMPT ", "PATH": os.environ["PATH"], "TERM": "dumb"})

    def say(keys, until):
        os.write(terminal, keys.encode())
        seen = ""
        while not re.search(until, seen, re.S):
            assert select.select([terminal], [], [], TIMEOUT)[0], seen
            seen += os.read(terminal, 4096).decode()

    try:
        say("", "PROMPT")
        say(f"'{INQUEST}' run sed -u y/i/o/\nping\n", "pong")
        say("\x1a", "Stopped.*PROMPT")
        say("fg\nping\n", "pong")
        say("\x03", "ended by SIGINT.*PROMPT")
        say("echo status $?\n", "status 130")
        say(f"""bash -c "'{INQUEST}' run sed -u y/i/o/; exit 5"\nping\n""", "pong")
        say("\x03", "PROMPT")
        say("echo status $?\n", "status 130")
    finally:
        os.kill(shell, signal.SIGKILL)
        os.waitpid(shell, 0)


def test_as_the_first_process_of_a_container():
    script = """orphan=$(sh -c 'true & echo $!'); while [ -e /proc/$orphan ]; do :; done
        "$1" double_free; trap 'echo got TERM; exit' TERM; (kill -TERM 1; :); while :; do :; done"""
    result = run("sh", "-c", script, "sh", build("bugs.c"), prefix=NAMESPACE)
    assert (result.status, result.stdout, result.finding["kind"]) == (99, "got TERM\n", "double-free")


def test_a_child_in_its_own_pid_namespace():
    finding = run(*NAMESPACE, build("bugs.c"), "double_free").finding
    assert (finding["pid"], finding["stacks"]["access"][1]["function"]) == (1, "double_free")


def test_installed_under_a_path_with_a_space():
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "my tools"
        subprocess.run([shutil.which("cmake"), "--install", ROOT / "build", "--prefix", prefix], check=True,
                       capture_output=True)
        result = run("env", "-i", build("bugs.c"), "double_free", inquest=prefix / "bin" / "inquest")
        assert result.finding["kind"] == "double-free"
