"""`inquest leaks` on a running process, and snapshots."""
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AGENT, INQUEST, ROOT, SANITIZED, build, execute, functions, fuzz, line_in, marked_line, run
from holder import by_command, holder, leaks, leaks_command
from waiter import await_status

PAGE = 4096
SAMPLE = ROOT / "tests" / "samples" / "snapshot-1.snapshot"


def context_switches(pid):
    return [re.findall(r"ctxt_switches:\s+(\d+)", path.read_text())
            for path in Path(f"/proc/{pid}/task").glob("*/status")]


def await_read(pid):
    while not Path(f"/proc/{pid}/syscall").read_text().startswith("0 "):
        os.sched_yield()


@pytest.mark.parametrize("options", [[], ["--guard=off"], ["--guard=all"], ["--guard=all", "--guard-method=mprotect"]])
def test_blocks_in_use_are_listed_and_the_process_never_wakes(options):
    with holder(*options) as server:
        server.tell("hoard", 5000, 100)
        server.tell("cache", 3, 1 << 20)
        server.tell("evict", 1)
        await_read(server.pid)
        before = context_switches(server.pid)
        result = leaks(server.pid)
        assert context_switches(server.pid) == before
        assert list(by_command(result).items()) == [("cache", (2 << 20, 2)), ("hoard", (500000, 5000))]
        finding = result["findings"][1]
        assert (finding["kind"], finding["each"], finding["pid"], "class" in finding) == (
            "leak", 100, server.pid, False)
        assert functions(finding["stacks"]["allocated"])[:3] == ["malloc", "hoard", "main"]
        assert line_in(finding["stacks"]["allocated"], "holder.c") == marked_line("holder.c", None, "hoarded")
        assert result["summary"]["heap"]["bytes"] == sum(finding["bytes"] for finding in result["findings"])
        assert list(by_command(leaks(server.pid, "--sort", "count", "--top", "1"))) == ["hoard"]
        assert leaks(server.process.pid)["pid"] == server.pid  # as after `inquest run ... &`


def test_text_and_folded():
    with holder() as server:
        server.tell("hoard", 100, 1900)
        text = leaks_command(server.pid, "--top=1").stdout
        assert re.match(rf"inquest: in use: [\d,]+ bytes in \d+ blocks; from \d stacks +\[holder, pid {server.pid}]",
                        text)
        assert "1. 190,000 bytes in 100 blocks of 1900 in use\n" in text and "Node *node = malloc(size);" in text
        assert "more stacks; --top 0 lists all" in text and f"inquest leaks {server.pid} --since FILE" in text
        assert re.match(r"_start;.*;main;hoard;malloc 190000\n", leaks_command(server.pid, "--format=folded").stdout)
        assert ";main;hoard;malloc 100\n" in leaks_command(server.pid, "--format=folded", "-c").stdout


def test_since_shows_only_growth(tmp_path):
    before = tmp_path / "before"
    with holder() as server:
        server.tell("cache", 1000, 1000)
        server.tell("hoard", 10, 64)
        leaks(server.pid, "-o", before)
        assert before.stat().st_mode & 0o777 == 0o600
        server.tell("hoard", 30, 64)
        server.tell("evict", 5)
        result = leaks(server.pid, "--since", before, "-o", before)
        assert by_command(result) == {"hoard": (30 * 64, 30)} and len(result["findings"]) == 1
        assert result["findings"][0]["now"] == {"bytes": 40 * 64, "blocks": 40, "each": 64}
        assert leaks(server.pid, "--since", before)["findings"] == []
        assert os.listdir(tmp_path) == ["before"]


def test_steady_growth_outranks_a_jump(tmp_path):
    with holder("--snapshot-signal=USR1", "--out", tmp_path) as server:
        for turn in range(12):
            server.tell("hoard", 10, 64)
            server.tell("cache", 1000 if turn == 5 else 0, 1000)
            server.tell("send_signal", signal.SIGUSR1.value)
    result = leaks(*sorted(tmp_path.iterdir()))
    assert by_command(result) == {"hoard": (11 * 640, 110)}
    assert result["findings"][0]["history"] == list(range(640, 13 * 640, 640))
    assert "rising in 11 of 11 intervals" in result["findings"][0]["verdict"]


@pytest.mark.parametrize("options", [[], ["--guard=all"]])
def test_lost_finds_just_the_lost_while_threads_churn(options, tmp_path):
    with holder(*options) as server:
        server.tell("threads", 4, 77)
        server.tell("hoard", 3000, 100)
        server.tell("lose", 50, 40)
        await_status(server.pid, "State", "S")  # until then its registers hold leftovers
        for _ in range(15):
            result = leaks(server.pid, "--lost", "-o", tmp_path / "lost")
            assert [(leak["class"], leak["bytes"], leak["blocks"]) for leak in result["findings"]] == [
                ("direct", 2000, 50), ("indirect", 350, 50)]
            assert by_command(leaks(server.pid))["hoard"] == (300000, 3000)
        assert line_in(result["findings"][0]["stacks"]["allocated"], "holder.c") == marked_line(
            "holder.c", None, "lost")
        assert leaks(tmp_path / "lost", "--lost")["findings"] == result["findings"]
        assert by_command(leaks(tmp_path / "lost"))["hoard"] == (300000, 3000)
        server.tell("lose", 5, 40)
        assert by_command(leaks(server.pid, "--lost", "--since", tmp_path / "lost")) == {"lose": (200, 5)}
        assert server.tell("counts")[0] == 0, "epoll_wait has returned"


def test_lost_leaves_a_stopped_process_stopped_and_names_a_tracer():
    with holder(prefix=["env", f"LD_PRELOAD={AGENT}"]) as server:
        server.tell("lose", 2, 40)
        os.kill(server.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        assert by_command(leaks(server.pid, "--lost")) == {"lose": (80, 2)}
        while "\nState:\tT" not in Path(f"/proc/{server.pid}/status").read_text():
            os.sched_yield()
        os.kill(server.pid, signal.SIGCONT)
        traced = execute(["gdb", "-batch", "-p", server.pid, "-ex", f"shell {INQUEST} leaks {server.pid} --lost"])
        assert re.search(r"gdb \(pid \d+\) is already tracing it; detach it first", traced.stderr)
        assert server.tell("nothing") == [server.pid]


def mapped(server):
    return {(functions(finding["stacks"]["allocated"])[0], finding["bytes"] // PAGE, finding["blocks"])
            for finding in leaks(server.pid)["findings"] if finding["source"] == "mmap"}


def test_anonymous_mappings_are_followed():
    with holder() as server:
        server.tell("map", 1, 100)
        assert mapped(server) == {("mmap", 100, 1)}
        finding = leaks(server.pid)["findings"][0]
        assert line_in(finding["stacks"]["allocated"], "holder.c") == marked_line("holder.c", None, "mapped")
        server.tell("remap", 100, 300)
        assert mapped(server) == {("mremap", 300, 1)}
        server.tell("unmap", 10, 20)
        assert mapped(server) == {("mremap", 280, 2)}
        server.tell("unmap", 0, 300)
        server.tell("map", 0, 1 << 20)
        assert mapped(server) == set()
        server.tell("commit", 5, 7)
        assert mapped(server) == {("mprotect", 7, 1)}


@pytest.mark.parametrize("from_malloc", [0, 1])
def test_pool_blocks_show_in_snapshots_and_leaks(from_malloc):
    def pooled():
        return leaks(server.pid)["summary"]["pool"]["blocks"]

    with holder("--leaks=fail", program=build("holder.c", "-no-pie", "-fno-pie")) as server:
        server.tell("new_slab", from_malloc, 64)
        server.tell("pool_ring", 10, 48)
        server.tell("pool_free", 4, 48)
        assert pooled() == 6
        server.tell("pool_reset", 0, 64)
        assert pooled() == 0
        server.tell("pool_ring", 3, 48)
        server.tell("free_slab", from_malloc, 64)
        assert pooled() == 0
        server.tell("new_slab", from_malloc, 64)
        server.tell("pool_ring", 5, 32)
        server.tell("pool_keep", 0, 64)
        lost = leaks(server.pid, "--lost")["findings"]
        assert [(leak["source"], leak["class"], leak["bytes"]) for leak in lost] == [
            ("pool", "indirect", 128), ("pool", "direct", 32)]
        assert functions(lost[0]["stacks"]["allocated"])[:2] == ["INQUEST_POOL_ALLOC", "pool_ring"]
        assert line_in(lost[0]["stacks"]["allocated"], "holder.c") == marked_line("holder.c", None, "pooled")
        assert "leaked 32 bytes in 1 block directly and 128 bytes in 4 blocks indirectly" in server.finish()
        assert server.process.returncode == 99


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_pool_blocks_follow_a_model(seed):
    with holder() as server:
        server.tell("new_slab", 0, 1)
        assert server.tell("pool_storm", 20000, seed)[0] == leaks(server.pid)["summary"]["pool"]["bytes"] > 1000


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-std=c89"]), ("clang++", ["-xc++"]), ("gcc", ["-static"]),
                                             ("gcc", ["-DINQUEST_DISABLE"])])
def test_the_pool_header_does_nothing_without_the_agent(compiler, flags, tmp_path):
    source = "#include <inquest/pool.h>\nint main(void) { char a[8] = {0}; INQUEST_POOL_ALLOC(a, 8); " \
             "INQUEST_POOL_FREE(a); INQUEST_POOL_RESET(a, 8); return dlerror() ? 1 : 7; }\n"
    built = execute([compiler, "-xc", *flags, "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", ROOT / "include", "-",
                     "-o", tmp_path / "a"], input=source)
    assert (built.returncode, built.stderr, execute([tmp_path / "a"]).returncode) == (0, "", 7)


def test_a_signal_asks_for_a_snapshot_and_still_reaches_the_handler(tmp_path):
    with holder("--snapshot-signal", "rtmin+2", cwd=tmp_path) as server:
        server.tell("hoard", 7, 16)
        server.tell("handle", signal.SIGRTMIN + 2)
        os.kill(server.process.pid, signal.SIGRTMIN + 2)
        name = re.fullmatch(r"inquest: wrote the snapshot (\S+)\n", server.process.stderr.readline())[1]
        assert by_command(leaks(tmp_path / name)) == {"hoard": (112, 7)}
        assert server.tell("counts")[1] == 1


@pytest.mark.parametrize("size", [64, 3000, 100000])
def test_snapshots_follow_the_high_water_mark(size, tmp_path):
    count = (10 << 20) // size + (1 << 19) // size
    commands = f"cache {count} {size}\nevict {count} 0\ncache {count} {size}\n"
    run(build("holder.c"), options=["--snapshot-growth=2M", "--out", tmp_path], input=commands).assert_clean()
    sizes = sorted(leaks(path)["summary"]["heap"]["bytes"] for path in tmp_path.glob("*.snapshot"))
    assert [held >> 17 for held in sizes] == [16, 32, 48, 64, 80]


def test_a_snapshot_resolves_elsewhere_libraries_included(tmp_path):
    here, there = tmp_path / "a b%41", tmp_path / "there"
    here.mkdir()
    there.mkdir()
    program = shutil.copy(build("holder.c"), here)
    plugin = shutil.copy(build("plugin.c", "-shared", "-fPIC", name="libplugin.so"), here)
    execute([program], input="plugin 3 50\n", cwd=tmp_path,
            env={"LD_PRELOAD": str(AGENT), "INQUEST_OPTIONS": "--snapshot-exit", "PLUGIN": plugin})
    [snapshot] = tmp_path.glob("inquest-*.snapshot")
    shutil.move(program, there / "1")
    shutil.move(plugin, there / "2")
    assert any(f"cannot read {plugin} (build ID" in note for note in leaks(snapshot)["notes"])
    [finding] = [leak for leak in leaks(snapshot, "--symbols", there)["findings"] if leak["bytes"] == 150]
    assert functions(finding["stacks"]["allocated"])[:4] == ["malloc", "plugin_allocate", "plugin", "main"]


def test_a_file_size_limit_cuts_a_snapshot_and_spares_the_process(tmp_path):
    done = execute(["prlimit", "--fsize=600", "env", f"LD_PRELOAD={AGENT}", "INQUEST_OPTIONS=--snapshot-exit",
                    build("holder.c")], input="hoard 9 9000\n", cwd=tmp_path)
    assert done.returncode == 0 and "cannot write all of the snapshot" in done.stderr
    assert leaks(*tmp_path.iterdir())["summary"]["cut_short"]


def amounts(result):
    return [(finding["source"], finding["bytes"], finding["blocks"]) for finding in result["findings"]]


def test_the_sample_of_format_1_opens_whole():
    result = leaks(SAMPLE)
    assert amounts(result) == [("mmap", 1048576, 1), ("heap", 190350, 101), ("pool", 4800, 100), ("heap", 4096, 1)]
    assert result["findings"][1]["stacks"]["allocated"] == [
        {"function": "operator new[]"}, {"module": "/opt/my app/server", "offset": "0x1290"},
        {"address": "0x7f10deadbeef"}, {"module": "/opt/plugin.so", "offset": "0x10", "unloaded": True}]
    assert (result["pid"], result["time"]) == (412, 1798200000)
    assert amounts(leaks(SAMPLE, "--lost")) == [("heap", 190000, 100), ("pool", 4800, 100)]


def test_a_snapshot_cut_anywhere_yields_what_it_has(tmp_path):
    text, cut = SAMPLE.read_text(), tmp_path / "cut"
    for length in range(text.index("\n") + 1, len(text) - 2, 13):
        cut.write_text(text[:length])
        result = leaks(cut)
        groups = re.findall(r"^group \w+ \S+ (\d+) .*\n", text[:length], re.M)
        assert sum(finding["bytes"] for finding in result["findings"]) == sum(map(int, groups))
        assert result["summary"]["cut_short"] and "cut short" in result["notes"][0]
    cut.write_text(text[:text.index("group")])
    assert leaks(SAMPLE, "--since", cut)["findings"] == []


@pytest.mark.parametrize("encoding, ending", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n\n")])
def test_a_snapshot_survives_windows(encoding, ending, tmp_path):
    (tmp_path / "saved").write_bytes(SAMPLE.read_text().replace("\n", ending).encode(encoding))
    assert leaks(tmp_path / "saved") == leaks(SAMPLE)


def test_damaged_snapshots_and_tracks_never_crash_the_reader(tmp_path):
    (tmp_path / "track").write_text("77,0x55c80618f1e2,0x7fa72f24524a,,\n" * 3)
    fuzz("snapshot", 1000, SAMPLE, tmp_path / "track")


def test_names_in_a_snapshot_stay_text():
    done = leaks_command("-", input=SAMPLE.read_text().replace("%20", "%1b[2J"))
    assert "operator\\x1b[2Jnew[]" in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "give a process ID, a core or a snapshot"),  (["1", "2"], 2, "give one process"),
    (["--sort", "size", "1"], 2, "--sort takes bytes|count"), (["4194305"], 1, "there is no such process"),
    ([os.getpid()], 1, "does not run under the agent"), (["missing"], 1, "cannot read missing: No such file"),
    ([INQUEST], 1, "is a program or library"), (["/dev/null"], 1, "/dev/null is empty"),
    (["/dev/zero"], 1, "is neither"), ([SAMPLE, "-o", "x"], 2, "-o keeps a snapshot of a process"),
    ([SAMPLE, "--json", "/dev/full"], 1, "No space left"), ([ROOT], 1, "Is a directory"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusals_name_their_cause(words, status, message):
    done = leaks_command(*words)
    assert done.returncode == status and message in done.stderr


def test_an_unjudged_snapshot_is_refused():
    done = leaks_command("-", "--lost", input="inquest-snapshot 1\nend\n")
    assert "does not tell which blocks are lost" in done.stderr


def test_killing_the_reader_never_leaves_the_process_stopped():
    chance = random.Random(5)
    with holder() as server:
        server.tell("threads", 2, 8)
        server.tell("hoard", 200000, 64)
        for _ in range(20):
            with subprocess.Popen([SANITIZED, "leaks", "--lost", str(server.pid)], stdout=subprocess.DEVNULL) as reader:
                while reader.poll() is None and "TracerPid:\t0" in Path(f"/proc/{server.pid}/status").read_text():
                    os.sched_yield()
                for _ in range(chance.randrange(200)):
                    os.sched_yield()
                reader.kill()
            assert server.tell("nothing") == [server.pid]


def test_a_snapshot_with_lost_is_whole(tmp_path):
    with holder() as server:
        server.tell("map", 1, 10)
        server.tell("new_slab", 1, 64)
        server.tell("pool_keep", 0, 64)
        leaks(server.pid, "--lost", "-o", tmp_path / "lost")
        assert amounts(leaks(tmp_path / "lost")) == amounts(leaks(server.pid))
        assert leaks(server.pid, "--since", tmp_path / "lost")["findings"] == []


def test_a_slab_lives_by_its_blocks_and_is_lost_without_them():
    with holder() as server:
        server.tell("new_slab", 1, 4)
        server.tell("pool_keep", 0, 64)
        server.tell("new_slab", 1, 8)
        server.tell("pool_ring", 1, 32)
        server.tell("new_slab", 1, 1)
        assert amounts(leaks(server.pid, "--lost")) == [("heap", 8 * PAGE, 1), ("pool", 32, 1)]


@pytest.mark.parametrize("words", [["--json"], ["--format=folded", "-o"]])
def test_no_output_replaces_an_input(words, tmp_path):
    kept = shutil.copy(SAMPLE, tmp_path)
    done = leaks_command(kept, *words, kept)
    assert done.returncode == 2 and "would overwrite" in done.stderr and Path(kept).read_text() == SAMPLE.read_text()


def test_a_wrapper_script_is_not_taken_for_its_server():
    with holder("sh", "-c", '"$0"; exit') as server:
        assert f"{server.pid} (holder)" in leaks(server.process.pid)["notes"][0]
        server.finish()


def test_a_process_is_found_by_its_name():
    name = f"holder-{os.getpid()}"
    with holder(program=build("holder.c", name=name)) as server:
        assert leaks("--name", name)["pid"] == server.pid
        assert leaks_command("--name", name, server.pid).returncode == 2


def test_snapshots_stay_where_the_program_started_and_out_of_its_output(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    script = 'chdir "elsewhere"; close STDERR; open F, ">data"'
    result = run("perl", "-e", script, options=["--snapshot-exit"], cwd=tmp_path)
    execute(["perl", "-e", script], cwd=tmp_path,
            env={"LD_PRELOAD": str(AGENT), "INQUEST_OPTIONS": "--snapshot-exit --leaks=off"})
    assert f"wrote the snapshot {tmp_path}/inquest-" in result.stderr \
        and (tmp_path / "elsewhere" / "data").read_text() == ""
    assert leaks(tmp_path)["summary"]["snapshots"] == 2


def test_stacks_that_fall_short_of_the_total_are_noticed():
    result = leaks("-", input=SAMPLE.read_text().replace("group heap direct", "gruop heap direct"))
    assert result["summary"]["cut_short"] and "do not add up" in result["notes"][0]
