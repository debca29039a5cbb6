"""`inquest triage`, `dump --from-kernel`, and the recipes of docs/fleets.md."""
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from browser import chromium
from commands import as_json, command, stacks
from debug_server import client, debuginfod
from harness import AGENT, INQUEST, NAMESPACE, ROOT, SANITIZED, build, execute, kernel_core, run_bare
from waiter import waiting

HOSTILE = "<img src=x onerror=alert(1)>\"'\x1b[2J\udcff"


def triage(*words, **options):
    return as_json("triage", *words, **options)


def counts(result):
    return {cause["cause"]: cause["count"] for cause in result["causes"]}


def crashed_core(folder, program=None):
    return kernel_core(folder, program or build("crashes.c"), "null_write")


def test_records_logs_and_cores_of_several_builds_come_together(tmp_path):
    for flags in [(), ("-O0",), ("-no-pie", "-O1")]:
        run_bare(build("crashes.c", *flags), "null_write", options=f"--out {tmp_path}/records --log {tmp_path}/log")
        run_bare(build("bugs.c", *flags), "freed_read", options=f"--out {tmp_path}/records")
        run_bare(build("crashes.c", *flags), "overflow", options=f"--out {tmp_path}/records")
    command("catch", "--log", tmp_path / "launcher.log", build("crashes.c"), "null_write")
    command("run", "--log", tmp_path / "heap.log", build("bugs.c"), "freed_read")
    crashed_core(tmp_path / "cores")
    result = triage(tmp_path, tmp_path / "log")
    assert counts(result) == {"crash by SIGSEGV in fault < null_write < main": 8, "stack-overflow in ping, pong": 3,
                              "use-after-free in freed_read < main; freed in freed_read": 4}
    assert (result["files"], result["skipped"], result["causes"][0]["files"]) == (13, [], 6)
    assert "cause: it followed a null pointer" in command("triage", tmp_path).stdout


@pytest.mark.parametrize("source, case, cause", [
    ("bugs.c", "freed_write", "use-after-free in freed_write < main; freed in freed_write"),
    ("crashes.c", "assertion", "crash by SIGABRT in assertion < main"),
    ("crashes.c", "overflow", "stack-overflow in ping, pong"), ("locking.c", "inversion", "lock-order in nest"),
    ("exceptions.cc", "uncaught", "crash by SIGABRT in order() < uncaught() < main"),
    ("exceptions.cc", "foreign_unlock", "lock-misuse in foreign_unlock() < main"),
    ("descriptors.c", "leak", "fd-leak in leak < main")])
def test_every_form_of_a_report_has_one_signature(tmp_path, source, case, cause):
    line = [build(source), case]
    run_bare(*line, options=f"--check=locks,fds --out {tmp_path}/records --log {tmp_path}/raw")
    command("run", "--check=locks,fds", "--log", tmp_path / "finished", *line)
    command("memcheck", "--check=locks,fds", f"--log-file={tmp_path}/memcheck", *line)
    recorded, *logged = (counts(triage(tmp_path / name)).get(cause)
                         for name in ["records", "raw", "finished", "memcheck"])
    assert recorded and logged == [recorded] * 3


def test_valgrinds_log_comes_together_with_ours(tmp_path):
    for tool in [["valgrind"], [INQUEST, "memcheck"]]:
        execute([*tool, "--leak-check=full", f"--log-file={tmp_path}/%p", build("bugs.c"), "overflow_never_freed"])
    found = counts(triage(tmp_path))
    assert found["valgrind report in overflow_never_freed < main"] == 1
    assert found["leak of a block from overflow_never_freed < main"] == 2


def test_a_core_on_standard_input(tmp_path):
    with crashed_core(tmp_path).open("rb") as core:
        assert counts(triage("-", stdin=core)) == {"crash by SIGSEGV in fault < null_write < main": 1}


def test_a_stripped_program_has_one_signature_in_its_record_and_its_text(tmp_path):
    command("run", "--log", tmp_path / "log", "--out", tmp_path, build("bugs.c", "-s"), "freed_read")
    (cause, count), = counts(triage(tmp_path)).items()
    assert count == 2 and cause.startswith("use-after-free in bugs+0x")


def test_sightings_come_from_the_records_and_bad_files_are_listed(tmp_path):
    run_bare(build("bugs.c"), "double_free", options=f"--out {tmp_path}")
    record, = tmp_path.iterdir()
    for name, time in [("late", 4000000000), ("early", 86400)]:
        (tmp_path / name).write_text(json.dumps({**json.loads(record.read_text()), "time": time}))
    bad = {"cut.json": record.read_bytes()[:300], "cut.core": b"\x7fELF\2\1", "log.gz": b"\x1f\x8b\x08", "x.part": b""}
    for name, contents in {**bad, "quiet.log": b"all is well\n"}.items():
        (tmp_path / name).write_bytes(contents)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(tmp_path)
    result = triage(tmp_path, tmp_path / "missing")
    cause, = result["causes"]
    assert (cause["count"], cause["first"], cause["last"]) == (
        3, {"time": 86400, "path": f"{tmp_path}/early"},
        {"time": 4000000000, "path": f"{tmp_path}/late"})
    assert sorted(re.search(rf"{tmp_path}/([\w.]+)", line)[1] for line in result["skipped"]) == sorted(
        [*bad, "pipe", "loop", "missing"])
    assert result["nothing_found"] == [f"{tmp_path}/quiet.log"]
    assert command("triage", tmp_path / "cut.core").returncode == 1


def test_reports_of_other_tools_are_grouped_too():
    log = (ROOT / "tests" / "samples" / "forms.log").read_text(errors="surrogateescape")
    once, twice = counts(triage("-", input=log)), counts(triage("-", input=log + "\n" + log))
    assert any(cause.startswith("sanitizer report in ") for cause in once)
    assert any(re.match(r"dotnet report in Shop.dll\+0x6\w{6} < ", cause) for cause in once)  # no names, but tokens
    assert twice == {cause: 2 * count for cause, count in once.items()}


def test_a_coloured_log_reads_like_a_plain_one():
    log = (ROOT / "tests" / "samples" / "forms.log").read_text(errors="surrogateescape")
    coloured = re.sub(r"^(Dec .*?: )(.*)$", "\x1b[36m\\1\x1b[0m\x1b[1;31m\\2\x1b[m\x1b[K", log, flags=re.M)
    assert coloured != log and counts(triage("-", input=coloured)) == counts(triage("-", input=log))


def test_names_stay_text_in_every_form(tmp_path):
    program = shutil.copy(build("bugs.c"), tmp_path / HOSTILE)
    folder = tmp_path / f"{HOSTILE}.d"
    command("run", "--out", folder, "--sarif", tmp_path / "sarif", program, "double_free")
    assert json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]
    for text in [command("triage", folder).stdout, command("memcheck", program, "double_free").stderr]:
        assert "\\x1b[2J\\xff" in text and not re.search("[\x1b\udcff]", text)
    assert command("triage", folder, "-o", tmp_path / "page.html").returncode == 0
    with chromium(tmp_path) as browser:
        browser.open(tmp_path / "page.html")
        browser.evaluate("new Promise(done => { const example = document.querySelector('.finding details');"
                         "example.addEventListener('toggle', () => done(0)); example.open = true; })")
        assert browser.complaints() == [] and len(browser.requests()) == 1
        assert browser.text("#verdict") == "1 report in 1 file, with 1 cause"
        assert all(word in browser.text(".finding") for word in ["<img src=x", "double-free in double_free", "bugs.c:"])


def test_many_processes_share_a_folder_as_the_unit_has_it(tmp_path):
    unit = (ROOT / "docs" / "fleets.md").read_text().replace("/usr/lib/inquest/libinquest.so", str(AGENT))
    settings = [shlex.split(value.replace("/var/lib/server", str(tmp_path)))[0]
                for value in re.findall(r"^Environment=(.*)$", unit, re.M)]
    line = [*NAMESPACE, "env", *settings, build("bugs.c"), "double_free"]  # all have the process ID 1
    processes = [subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(20)]
    assert [process.wait() for process in processes] == [0] * 20
    assert list(counts(triage(tmp_path / "inquest")).values()) == [20]


@pytest.mark.also_as_root
def test_a_debug_container_shares_only_the_pid_namespace(tmp_path):
    script = f"mount -t tmpfs none {tmp_path} && cd {tmp_path} && cp {build('waiting.c')} . && exec ./waiting at_rest"
    with subprocess.Popen([*NAMESPACE, "--kill-child", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as pod:
        try:
            assert pod.stdout.readline() == b"1\n"
            target = open(f"/proc/{pod.pid}/task/{pod.pid}/children").read().strip()
            user = ["--user", "--preserve-credentials"] if os.getuid() else []
            done = execute(["nsenter", "--target", target, "--pid", *user, "unshare", "--mount-proc",
                            "setpriv", "--bounding-set=-all,+sys_ptrace", INQUEST, "stacks", "1"])
        finally:
            pod.kill()
    assert done.returncode == 0 and re.search(r"main +case.h:\d+", done.stdout), done.stdout + done.stderr


def test_a_user_namespace_is_named_as_what_may_be_in_the_way():
    with waiting("at_rest") as process:
        done = command("stacks", process.pid, prefix=["unshare", "--map-root-user"])
    assert done.returncode == 1 and "outside inquest's user namespace" in done.stderr, done.stderr


def test_debuginfod_gives_whole_stacks_of_a_release_that_is_gone(tmp_path):
    built, deployed = build("crashes.c"), tmp_path / "server"
    subprocess.run(["strip", built, "-o", deployed], check=True)
    crashed_core(tmp_path / "crash", deployed)
    run_bare(deployed, "null_write", options=f"--out {tmp_path}/crash")
    deployed.unlink()
    with debuginfod(built.parent, re.search(r"Build ID: (\w+)", execute(["readelf", "-n", built]).stdout)[1]) as port:
        result = triage(tmp_path / "crash", env=client(tmp_path, port))
    assert counts(result) == {"crash by SIGSEGV in fault < null_write < main": 2}


def pipe_in(core, *words, prefix=()):
    return execute([*prefix, "sh", "-c", 'cat "$0" | "$@"', core, SANITIZED, "dump", "--from-kernel", *words])


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_a_core_from_the_kernel_is_stored_whole(tmp_path, flags):
    core = crashed_core(tmp_path)
    done = pipe_in(core, "--out", tmp_path / "a/b", "--exec", 'echo "$INQUEST_DUMP"', *flags, "412")
    stored, = (tmp_path / "a/b").iterdir()
    assert (done.returncode, done.stdout) == (0, f"{stored}\n") and "-412-1.core" in stored.name
    assert stored.stat().st_mode & 0o777 == 0o600 and stored.stat().st_blocks * 512 < core.stat().st_size
    assert subprocess.run(["zstdcat", "-f", stored], capture_output=True).stdout == core.read_bytes()
    assert stacks(stored)["threads"][0]["frames"][1]["function"] == "null_write"


@pytest.mark.parametrize("missing", [0, 1, 100_000])
def test_a_core_tells_its_process_and_whether_it_came_whole(tmp_path, missing):
    core = crashed_core(tmp_path)
    pid, size = stacks(core)["pid"], core.stat().st_size
    os.truncate(core, size - missing)
    done = pipe_in(core, "--out", tmp_path / "out")
    stored, = (tmp_path / "out").iterdir()
    assert stored.name.endswith(f"-{pid}-1.core") and stored.read_bytes() == core.read_bytes()
    assert (done.returncode, f"input ended after {size - missing} of {size} bytes" in done.stderr) == (
        (1, True) if missing else (0, False))


def test_a_core_does_not_take_the_last_of_the_disk(tmp_path):
    core = crashed_core(tmp_path)
    core.write_bytes(core.read_bytes() + b"x" * (20 << 20))
    (tmp_path / "small").mkdir()
    done = pipe_in(core, "--out", tmp_path / "small", "--exec",
                   f"df --output=avail {tmp_path}/small; {INQUEST} stacks $INQUEST_DUMP",
                   prefix=[*NAMESPACE, "sh", "-c", f'mount -t tmpfs -o size=8m none {tmp_path}/small && "$@"', "sh"])
    assert done.returncode == 1 and "is truncated, as its file system is nearly full" in done.stderr
    assert int(done.stdout.split()[1]) >= 8192 // 20 and "null_write" in done.stdout


@pytest.mark.parametrize("words, status, complaint", [
    (["--out", "out"], 1, "is not a core"), ([], 2, "needs --out"), (["--out", "out", "--mini"], 2, "goes only with"),
    (["--out", "out", "%P"], 2, "one operand")])
def test_the_handler_refuses(tmp_path, words, status, complaint):
    done = command("dump", "--from-kernel", *words, input="text", cwd=tmp_path)
    assert done.returncode == status and complaint in done.stderr and list(tmp_path.glob("out/*")) == []
