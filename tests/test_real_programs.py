"""Real programs give their native results, with no false alarm."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, ROOT, build, execute, functions, run
from holder import leaks
from mariadb import MariaDB, serving

WORKLOADS = ROOT / "bench" / "workloads" / "run.sh"
CACHE = {"WORKLOAD_CACHE": str(ROOT / "build" / "workloads")}


def errors_in(result):
    return [finding for finding in result["findings"] if finding["kind"] not in ("leak", "fd-leak")]


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


@pytest.mark.parametrize("name, options", [
    *((name, []) for name in execute([WORKLOADS, "list"]).stdout.split()),
    *((name, ["--production"]) for name in ("sqlite", "python", "cc1plus", "churn64")),
    ("jq", ["--guard=all"]), ("perl", ["--guard=all", "--guard-method=mprotect"]),
    ("sqlite", ["--guard=all", "--quarantine=0"]),
])
def test_workload(name, options, tmp_path):
    native = execute([WORKLOADS, name], env=CACHE)
    checked = execute([WORKLOADS, name, INQUEST, "run", "--json", tmp_path / "json", *options, "--"], env=CACHE)
    assert (native.returncode, checked.returncode) == (0, 0), checked.stderr
    assert native.stdout and checked.stdout == native.stdout
    result = json.loads((tmp_path / "json").read_text())
    assert errors_in(result) == result["unchecked"] == [] and result["summary"]["blocks"] > 10


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as path:  # short enough for a socket's name
        yield Path(path)


def checked(folder, *options):
    return [INQUEST, "run", "--json", folder / "json", "--log", folder / "log", *options, "--"]


def assert_ended_clean(process, folder):
    """The signal that stopped it had to pass through the launcher."""
    result = json.loads((folder / "json").read_text())
    assert (process.returncode, errors_in(result), result["unchecked"]) == (0, [], []), (folder / "log").read_text()
    assert result["summary"]["blocks"] > (50 if "--production" in process.args else 50000)


def test_mariadb_under_sysbench_and_a_leak_planted_in_it(folder):
    program("mariadbd")
    database = MariaDB(folder)
    with database.running(checked(folder, "--check=all")) as server:
        assert re.search(r"transactions: +3000 ", database.load(64, 3000))
        assert leaks(server.pid, "--lost")["findings"] == []
        database.plant_leak()
        database.load(4, 1000)
        leaks(server.pid, "-o", folder / "before", "--top=1")
        database.load(4, 4000)
        grown = leaks(server.pid, "--since", folder / "before", "--top=1")["findings"][0]
        assert functions(grown["stacks"]["allocated"])[:2] == ["malloc", "leaky"] and grown["blocks"] >= 4000
        lost = leaks(server.pid, "--lost")["findings"]
        assert {functions(leak["stacks"]["allocated"])[1] for leak in lost} == {"leaky"}
        assert database.query("select count(*), sum(id) from sbtest.sbtest1") == "5000\t12502500\n"
        assert database.query("check table sbtest.sbtest1").endswith("OK\n")
    assert_ended_clean(server, folder)


@pytest.mark.parametrize("options", [["--check=all"], ["--production"]])
def test_redis_under_its_benchmark(options, folder):
    socket = folder / "socket"

    def ask(*words):
        return subprocess.check_output(["redis-cli", "-s", socket, *words], text=True).strip()

    (folder / "redis-server").symlink_to(program("redis-check-rdb"))  # one program, which goes by its name
    with serving([*checked(folder, *options), folder / "redis-server", "--port", "0", "--unixsocket", socket, "--dir",
                  folder], "to accept connections") as server:
        subprocess.run([program("redis-benchmark"), "-s", socket, "-n", "5000", "-q"], check=True, capture_output=True)
        assert ask("get", "counter:__rand_int__") == "5000"
        assert ask("eval", "return cjson.encode({redis.call('llen', 'mylist')})", "0") == "[5000]"
        assert ask("bgsave") == "Background saving started"
    assert_ended_clean(server, folder)


def test_git_passes_every_check(tmp_path):
    script = ("git init -q . && seq 9999 >a && git add a && git commit -qm one && seq 5 9999 >a && git commit -qam two"
              " && git gc -q && git clone -q --no-local . copy && git -C copy grep -c 99 && git fsck")
    names = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    result = run("sh", "-c", script, options=["--check=all"], cwd=tmp_path, env={**names, "HOME": str(tmp_path)})
    assert (result.status, errors_in(result.json), result.stdout) == (0, [], "a:280\n"), result.stderr


WAYS = [{}, {"verb": "catch"}, {"options": ["--production"]}]


@pytest.mark.parametrize("way", WAYS, ids=["run", "catch", "production"])
def test_a_jvm_keeps_its_faults(way):
    result = run(program("java"), PROGRAMS / "Faults.java", **way).assert_clean()
    assert result.stdout == "caught 2000 null references and 1 stack overflow\n"


def test_a_jvm_that_aborts_on_a_fault_is_reported_with_that_fault(tmp_path):
    (tmp_path / "Wild.java").write_text("""class Wild { public static void main(String[] words) throws Exception {
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putInt(8, 1);
    } }""")
    result = run(program("java"), "Wild.java", verb="catch", cwd=tmp_path)
    assert (result.status, result.finding["signal"], result.finding["address"]) == (134, "SIGSEGV", "0x8")


def test_dotnet_keeps_its_faults_and_its_native_calls_are_checked(tmp_path):
    dotnet = program("dotnet")
    version = execute([dotnet, "--version"]).stdout.split(".")[0]
    shutil.copy(PROGRAMS / "Faults.cs", tmp_path)
    (tmp_path / "faults.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><UseAppHost>false</UseAppHost>'
        f"<TargetFramework>net{version}.0</TargetFramework></PropertyGroup></Project>")
    built = execute([dotnet, "build", "--disable-build-servers", "--source", tmp_path, "-o", "out"], cwd=tmp_path,
                    env={"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1",
                         "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1"})
    assert built.returncode == 0, built.stdout
    command = [dotnet, tmp_path / "out" / "faults.dll"]
    for way in WAYS:
        assert run(*command, **way).assert_clean().stdout == "caught 2000 null references\n"
    finding = run(*command, build("plugin.c", "-shared", "-fPIC", name="libplugin.so")).finding
    assert (finding["kind"], functions(finding["stacks"]["freed"])[:2]) == ("double-free", ["free", "plugin_free"])


def assert_stacks_equal_gdbs(server):
    """It is held still, so that both see one moment."""
    server.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        result = json.loads(execute([INQUEST, "stacks", server.pid, "--json", "-"]).stdout)
        printed = execute(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", server.pid, "-x",
                           PROGRAMS / "gdb_frames.py"]).stdout
    finally:
        server.send_signal(signal.SIGCONT)
    by_gdb = json.loads(printed.split("frames:")[1].splitlines()[0])
    assert len(by_gdb) == len(result["threads"]) > 2
    for thread in result["threads"]:
        ours = [frame for frame in thread["frames"] if not frame.get("inlined")]
        if thread["end"] == "cut" and len(ours) == 1 and "clone" in ours[0]["function"]:
            continue  # libc has no call-frame information for the moment at which a thread is born
        assert thread["end"] == "whole", thread
        assert [[frame["module"], int(frame["offset"], 16)] for frame in ours] == by_gdb[str(thread["tid"])]


def test_stacks_of_mariadb_under_load_equal_gdbs(folder):
    program("mariadbd")
    database = MariaDB(folder)
    with database.running([]) as server, ThreadPoolExecutor() as background:
        load = background.submit(database.load, 8, 2000)
        while not load.done():
            result = json.loads(execute([INQUEST, "stacks", server.pid, "--json", "-"]).stdout)
            if sum("dispatch_command" in str(thread["frames"]) for thread in result["threads"]) > 1:
                break
        assert_stacks_equal_gdbs(server)
        load.result()


def test_stacks_of_redis_equal_gdbs(folder):
    (folder / "redis-server").symlink_to(program("redis-check-rdb"))
    with serving([folder / "redis-server", "--port", "0", "--unixsocket", folder / "socket", "--dir", folder],
                 "to accept connections") as server:
        assert_stacks_equal_gdbs(server)


@pytest.mark.parametrize("lock, caller", [("row", "ha_index_read"), ("user", "acquire_lock")])
def test_a_hot_lock_heads_the_profile_of_mariadb(folder, lock, caller):
    program("mariadbd")
    database = MariaDB(folder)
    with database.running([]) as server:
        def profile():
            return json.loads(execute([INQUEST, "profile", server.pid, "--probes", "30", "--json", "-"]).stdout)

        assert not [entry for entry in profile()["entries"] if entry["activity"] == "lock" and entry["samples"] > 2]
        if lock == "user":
            database.query("create trigger sbtest.hot before update on sbtest.sbtest1 for each row "
                           "set @x = get_lock('hot', 100) + sleep(0.01) + release_lock('hot')")
        with database.loaded(16, "--tables=1", *(["--table-size=1"] if lock == "row" else ["--rand-type=uniform"]),
                             "--mysql-ignore-errors=all"):
            first = profile()["entries"][0]
    assert (first["activity"], first["kind"]) == ("lock", "condition") and first["threads"] > 8
    assert caller in str(first["stacks"][0]["frames"])


def test_stacks_of_python_equal_gdbs():
    script = """if True:
        import os, queue, select, signal, threading, time
        for wait in queue.Queue().get, lambda: time.sleep(1000), lambda: select.select([os.pipe()[0]], [], []):
            threading.Thread(target=wait, daemon=True).start()
        print("ready", flush=True)
        signal.pause()"""
    with serving([sys.executable, "-c", script], "ready") as server:
        assert_stacks_equal_gdbs(server)


def test_idle_mariadb_is_called_healthy(folder):
    program("mariadbd")
    database = MariaDB(folder)
    with database.running([]) as server:
        database.load(4, 100)
        while (result := json.loads(execute([INQUEST, "analyze", server.pid, "--json", "-"]).stdout))["notes"]:
            assert all("flux" in note for note in result["notes"])  # it was still tidying up
    assert result["verdict"].startswith("healthy") and all(check["made"] for check in result["checks"]), result
