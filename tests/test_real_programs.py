"""Real programs give their native results, with no false alarm."""
import contextlib
import getpass
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, ROOT, TIMEOUT, build, execute, functions, run

WORKLOADS = ROOT / "bench" / "workloads" / "run.sh"
CACHE = {"WORKLOAD_CACHE": str(ROOT / "build" / "workloads")}


def errors_in(result):
    return [finding for finding in result["findings"] if finding["kind"] != "leak"]


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


@pytest.mark.parametrize("name, options", [
    *((name, []) for name in execute([WORKLOADS, "list"]).stdout.split()),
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


@contextlib.contextmanager
def server(folder, ready, *command):
    """Runs a server under inquest. It is stopped by a signal that must pass through the launcher."""
    with open(folder / "output", "w") as output:
        process = subprocess.Popen([INQUEST, "run", "--json", folder / "json", "--log", folder / "log", "--", *command],
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        try:
            assert any(output.write(line) and ready in line for line in process.stdout), "it did not start"
            yield
        finally:
            process.terminate()
            output.write(process.communicate(timeout=TIMEOUT)[0])
    result = json.loads((folder / "json").read_text())
    assert (process.returncode, errors_in(result), result["unchecked"]) == (0, [], []), (folder / "log").read_text()
    assert result["summary"]["blocks"] > 50000


def test_mariadb_under_sysbench(folder):
    user, socket = getpass.getuser(), folder / "socket"
    settings = ["--no-defaults", f"--datadir={folder}/data", f"--user={user}", "--innodb-log-file-size=16M",
                "--innodb-flush-log-at-trx-commit=0"]
    subprocess.run([program("mariadb-install-db"), *settings, "--auth-root-authentication-method=normal"], check=True,
                   capture_output=True)

    def query(text):
        return subprocess.check_output(["mariadb", "--no-defaults", "-uroot", "-S", socket, "-Ne", text], text=True)

    def sysbench(*words):
        return subprocess.check_output([program("sysbench"), "oltp_read_write", f"--mysql-socket={socket}",
                                        "--mysql-user=root", "--tables=4", "--table-size=5000", *words], text=True)

    with server(folder, "ready for connections", program("mariadbd"), *settings, f"--socket={socket}",
                "--skip-networking"):
        query("create database sbtest")
        sysbench("prepare")
        report = sysbench("--threads=64", "--events=3000", "--time=0", "--rand-type=uniform", "run")
        assert re.search(r"transactions: +3000 ", report)
        assert query("select count(*), sum(id) from sbtest.sbtest1") == "5000\t12502500\n"
        assert query("check table sbtest.sbtest1").endswith("OK\n")


def test_redis_under_its_benchmark(folder):
    socket = folder / "socket"

    def ask(*words):
        return subprocess.check_output(["redis-cli", "-s", socket, *words], text=True).strip()

    (folder / "redis-server").symlink_to(program("redis-check-rdb"))  # one program, which goes by its name
    with server(folder, "to accept connections", folder / "redis-server", "--port", "0", "--unixsocket", socket,
                "--dir", folder):
        subprocess.run([program("redis-benchmark"), "-s", socket, "-n", "5000", "-q"], check=True, capture_output=True)
        assert ask("get", "counter:__rand_int__") == "5000"
        assert ask("eval", "return cjson.encode({redis.call('llen', 'mylist')})", "0") == "[5000]"
        assert ask("bgsave") == "Background saving started"


def test_a_jvm_keeps_its_faults():
    result = run(program("java"), PROGRAMS / "Faults.java").assert_clean()
    assert result.stdout == "caught 2000 null references and 1 stack overflow\n"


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
    assert run(*command).assert_clean().stdout == "caught 2000 null references\n"
    finding = run(*command, build("plugin.c", "-shared", "-fPIC", name="libplugin.so")).finding
    assert (finding["kind"], functions(finding["stacks"]["freed"])[:2]) == ("double-free", ["free", "plugin_free"])
