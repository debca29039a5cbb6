"""Which DAC is used, where it comes from, and how it is confined."""
import contextlib
import functools
import http.server
import json
import os
import re
import shutil
import signal

import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

import dotnets
from commands import command, dump, stacks
from harness import NAMESPACE, SANITIZED, build, execute, line_in, marked_line, needs_kernel_cores
from managed import MAJORS, dotnet_dump, program, running
from waiter import await_rest, gdb, waiting

DAC = "libmscordaccore.so"
QUESTION = ["-c", "dumpheap -stat -type Shop"]


def ask(target, *options, **more):
    return command("inspect", target, "-c", "heap managed", *QUESTION, *options, **more)


def answers_rightly(done):
    return done.returncode == 0 and "List<Shop.Order>" in done.stdout


def waits_in_csharp(result):
    return line_in(result["threads"][0]["frames"], "Plain.cs") == marked_line("Plain.cs", None, "waits")


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """The core of a runtime that is not in the system's folders, and that runtime's folder."""
    core = tmp_path_factory.mktemp("dac") / "core"
    with running(program("Plain.cs", 8)) as process:
        dump(process.pid, core)
    return core, dotnets.framework(8)


def test_a_core_never_chooses_its_dac(foreign):
    core, home = foreign
    refusal = ask(core)
    assert refusal.returncode == 1 and re.search(r"of version 8\.0\.\d+.* --dac", refusal.stderr)
    assert all(answers_rightly(ask(core, *options))
               for options in (["--dac", home / DAC], [f"--dac={home}"], ["--symbols", home]))
    assert any("--dac" in note for note in stacks(core)["notes"])


def test_a_dac_of_another_build_is_refused_with_both_versions(foreign):
    done = ask(foreign[0], "--dac", dotnets.framework(10))
    assert done.returncode == 1 and re.search(r"version 8\.0.* is of 10\.0", done.stderr)


@contextlib.contextmanager
def serving(folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *words):
            asked.append(self.path)

    asked = []
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", asked
        finally:
            server.shutdown()


def publish(folder, file, key):
    (folder / file.name.lower() / key).mkdir(parents=True)
    shutil.copy(file, folder / file.name.lower() / key / file.name.lower())


def test_the_dac_comes_from_a_symbol_server_once(foreign, tmp_path):
    core, home = foreign
    build_id = re.search(r"Build ID: (\w+)", execute(["readelf", "-n", home / "libcoreclr.so"]).stdout)[1]
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "*"}
    with serving(tmp_path) as (url, asked):
        assert "404" in ask(core, "--symbol-server", url, env=cache).stderr
        publish(tmp_path, home / DAC, f"elf-buildid-coreclr-{build_id}")
        assert answers_rightly(ask(core, "--symbol-server", url, env=cache))
    assert answers_rightly(ask(core, "--symbol-server", url, env=cache))
    assert ask(core, env=cache).returncode == 1
    shutil.rmtree(tmp_path / "cache")
    assert "cannot be reached" in ask(core, "--symbol-server", url, env=cache).stderr


def test_a_pdb_comes_from_a_symbol_server(tmp_path):
    host, assembly = program("Plain.cs", 10)
    shutil.copytree(Path(assembly).parent, tmp_path / "app")
    pdb = (tmp_path / "app" / "Plain.pdb").rename(tmp_path / "Plain.pdb")
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "*"}
    with running([host, tmp_path / "app" / "Plain.dll"]) as process, serving(tmp_path) as (url, asked):
        def look():
            await_rest(process.pid)
            return json.loads(command("stacks", process.pid, "--symbol-server", url, "--json", "-", env=cache).stdout)

        guid = re.search(r"Plain.pdb with PDB ID ([-\w]+)/", str(look()["notes"]))[1].replace("-", "")
        assert f"/plain.pdb/{guid}FFFFFFFF/plain.pdb" in asked
        publish(tmp_path, pdb, f"{guid}FFFFFFFF")
        assert waits_in_csharp(look())


@pytest.mark.parametrize("deed, outcome", [("crash", "has crashed"), ("escape", "it is no DAC"),
                                           ("hang", "does not finish")])
def test_a_hostile_dac_can_do_nothing(foreign, tmp_path, deed, outcome):
    stamp = re.search(rb"@\(#\)Version [ -~]+", (foreign[1] / DAC).read_bytes())[0].decode()
    fake = build("fake_dac.c", "-shared", "-fPIC", f'-DSTAMP="{stamp}"', f"-D{deed.upper()}", name=DAC)
    done = ask(foreign[0], "--dac", fake, cwd=tmp_path)
    assert done.returncode == 1 and outcome in done.stderr and list(tmp_path.iterdir()) == []


def test_a_damaged_core_ends_in_an_answer_or_an_error(foreign, tmp_path):
    """The pages that hold the type's method table are spoiled."""
    core, home = foreign
    address = int(re.search(r"(\w+) .* Shop.Order\n", ask(core, "--dac", home).stdout)[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", execute(["readelf", "-lW", core]).stdout)
    offset = next(int(at, 16) + address - int(start, 16) for at, start, size in segments
                  if 0 <= address - int(start, 16) < int(size, 16))
    with open(shutil.copy(core, tmp_path), "r+b") as copy:
        copy.seek(offset - 64)
        copy.write(address.to_bytes(8, "little") * 100)
    done = command("inspect", tmp_path / "core", "--dac", home, "-c", f"dumpmt {address:x}", *QUESTION)
    assert done.returncode == 1 and done.stderr.startswith("inquest: ") and " Shop.Order\n" not in done.stdout


def test_what_a_failed_dac_left_unanswered_is_asked_again(foreign):
    core, home = foreign
    line = "dumpclass " + re.search(r"(\w+) .* Shop.Order\n", ask(core, "--dac", home).stdout)[1]
    with subprocess.Popen([SANITIZED, "inspect", core, "--dac", home], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as shell:
        print("gcwhere 8", file=shell.stdin, flush=True)
        assert "not among the managed objects" in shell.stderr.readline()
        os.kill(int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text()), signal.SIGKILL)
        output, errors = shell.communicate(f"{line}\n{line}\n")
    assert errors.count("inquest: ") == 1 and "has crashed" in errors
    assert output.endswith(command("inspect", core, "--dac", home, "-c", line).stdout)


@pytest.mark.needs_root
def test_a_target_of_another_user_in_its_own_namespaces():
    host, assembly = program("Plain.cs", 9)
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        script = f'''mount -t tmpfs none {root}; mkdir {root}/net {root}/app; mount --bind "$0" {root}/net
            mount --bind "$1" {root}/app
            exec setpriv --reuid 1234 --regid 1234 --clear-groups {root}/net/dotnet {root}/app/Plain.dll'''
        line = [*NAMESPACE, "--kill-child", "sh", "-c", script, Path(host).parent, Path(assembly).parent]
        with running(line) as outer:
            pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
            await_rest(pid)
            assert os.listdir(root) == [] and waits_in_csharp(stacks(pid))
            with subprocess.Popen([SANITIZED, "inspect", pid], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                  text=True) as shell:
                print(QUESTION[1], file=shell.stdin, flush=True)
                assert shell.stdout.readline() == "Statistics:\n"
                helper = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().strip()
                status = Path(f"/proc/{helper}/status").read_text()
                shell.communicate("")
    assert all(line in status for line in ["Uid:\t1234", "CapEff:\t0000000000000000", "Seccomp:\t2"])
    assert not Path(f"/proc/{helper}").exists()


@pytest.mark.parametrize("major", MAJORS)
def test_a_mini_dump_keeps_what_managed_stacks_need(major, tmp_path):
    with running(program("Plain.cs", major)) as process:
        await_rest(process.pid)
        assert command("dump", process.pid, "--mini", "-o", tmp_path / "core").returncode == 0
    assert (tmp_path / "core").stat().st_size < 8 << 20
    assert waits_in_csharp(stacks(tmp_path / "core", "--dac", dotnets.framework(major)))


def test_the_cores_of_others_open_and_dotnet_dump_opens_ours(tmp_path):
    with running(program("Plain.cs", 10)) as process:
        await_rest(process.pid)
        dump(process.pid, tmp_path / "ours")
        execute([dotnets.framework(10) / "createdump", "--withheap", "-f", tmp_path / "createdump", process.pid])
    with running(program("Plain.cs", 10), env={"DOTNET_GCHeapHardLimit": "4000000"}) as process:
        await_rest(process.pid)
        gdb("-p", process.pid, "-ex", f"gcore {tmp_path}/gcore")
    for name in "ours", "createdump", "gcore":
        assert answers_rightly(ask(tmp_path / name)) and waits_in_csharp(stacks(tmp_path / name)), name
    assert "List<Shop.Order>" in dotnet_dump(tmp_path / "ours", "dumpheap -stat -type Shop")


def test_the_kernels_core_opens(tmp_path):
    needs_kernel_cores()
    with running(program("Plain.cs", 10), prefix=["env", "-C", tmp_path, "prlimit", f"--core={1 << 30}"]) as process:
        await_rest(process.pid)
        process.send_signal(signal.SIGXCPU)
        process.wait()
    [core] = tmp_path.glob("core*")
    assert answers_rightly(ask(core))
    assert waits_in_csharp({"threads": [one for one in stacks(core)["threads"] if one["tid"] == process.pid]})


def test_no_leak_is_claimed_where_createdump_has_left_out_the_roots(tmp_path):
    with running(program("Plain.cs", 10)) as process:
        await_rest(process.pid)
        execute([dotnets.framework(10) / "createdump", "--full", "-f", tmp_path / "core", process.pid])
    result = json.loads(command("analyze", tmp_path / "core", "--json", "-").stdout)
    assert result["findings"] == []
    assert [check["made"] for check in result["checks"] if check["name"] == "leaks"] == [False]


def test_a_native_process_is_told_apart():
    with waiting("at_rest") as process:
        done = command("inspect", process.pid, "-c", "dumpdomain")
    assert done.returncode == 1 and "no .NET process" in done.stderr


@pytest.mark.parametrize("option, complaint", [
    ("--dac=/nowhere", "/nowhere"), ("--symbol-server=file:///", "https://")])
def test_bad_options(option, complaint):
    done = command("stacks", "1", option)
    assert done.returncode == 2 and complaint in done.stderr
