"""inquest memory, and the shell's vmstat."""
import json
import re
from pathlib import Path

import pytest

from commands import as_json, command
from harness import AGENT, ROOT, fuzz
from malloced import core_of, malloced
from waiter import await_rest, status_of

MIB = 2 ** 20
SAMPLE = ROOT / "tests" / "samples" / "memory-1.json"


def memory(*words, **options):
    return as_json("memory", *words, **options)


def column(part, name="resident"):
    return {kind["kind"]: kind[name] for kind in part["kinds"]}


def mebibytes(part, name="resident"):
    return {kind: round(amount / MIB) for kind, amount in column(part, name).items()}


def assert_adds_up(part, pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    for name, key in [("resident", "Rss"), ("swapped", "Swap")]:
        kernels = int(re.search(rf"^{key}: +(\d+)", rollup, re.M)[1]) * 1024
        assert sum(column(part, name).values()) == part["total"][name] == kernels


def grow(process):
    print(file=process.stdin, end="x", flush=True)
    assert process.stdout.readline() == "grown\n"
    await_rest(process.pid)


@pytest.fixture(scope="module")
def weighty():
    with malloced("weighty") as process:
        yield process


def test_each_kind_has_what_the_program_put_there(weighty):
    result = memory(weighty.pid)
    assert_adds_up(result["memory"], weighty.pid)
    kinds = mebibytes(result["memory"])
    assert 1 <= kinds.pop("files") <= 3
    assert kinds == {"heap-in-use": 8, "heap-free": 32, "anonymous": 12, "stacks": 2, "shared": 6, "reserved": 0}
    assert mebibytes(result["memory"], "address_space")["heap-in-use"] == 72
    assert "32M, is heap free but held" in result["verdict"] and "malloc_trim" in result["next"]
    assert result["memory"]["stacks"] == 21 and result["notes"] == []


def test_the_text(weighty):
    lines = command("memory", weighty.pid, "--top", 2).stdout.splitlines()
    assert lines[0].startswith("inquest: 6") and lines[0].endswith(f"[malloced, pid {weighty.pid}]")
    assert ["heap", "in", "use", "8M", "72M"] in [line.split() for line in lines]
    assert ["2,048", "8M", "4104-byte", "block"] in [line.split() for line in lines]
    assert "... and 1 more; --top 0 shows all" in lines and lines[-1].startswith("next: ")


def test_free_pages_that_were_given_back_are_not_held():
    with malloced("weighty", "trimmed") as process:
        assert mebibytes(memory(process.pid)["memory"])["heap-free"] == 8


def test_no_heap_means_no_stop(weighty):
    switches = status_of(weighty.pid, "voluntary_ctxt_switches")
    result = memory(weighty.pid, "--no-heap")
    assert status_of(weighty.pid, "voluntary_ctxt_switches") == switches and "pause_ns" not in result
    assert_adds_up(result["memory"], weighty.pid)
    kinds = mebibytes(result["memory"])
    assert "heap-in-use" not in kinds and (kinds["anonymous"], kinds["stacks"], kinds["shared"]) == (52, 2, 6)
    assert result["memory"]["stacks"] == 21 and "includes the heap" in result["verdict"]


@pytest.mark.parametrize("library, heaps", [("libjemalloc.so", 0), (AGENT, 1)])
def test_other_allocators(library, heaps):
    with malloced("weighty", environment=[f"LD_PRELOAD={library}"]) as process:
        result = memory(process.pid)
        assert_adds_up(result["memory"], process.pid)
    assert len(result["memory"]["heaps"]) == heaps
    assert mebibytes(result["memory"])["heap-in-use"] == 8 if heaps else "uses jemalloc" in result["notes"][0]


def test_pages_that_a_fork_shares_are_resident():
    with malloced("forked") as process:
        result = memory(process.inner_pid)["memory"]
        assert_adds_up(result, process.inner_pid)
    assert column(result)["heap-in-use"] > process.facts["bytes"] / 2


def test_a_core_tells_only_of_address_space(weighty, tmp_path):
    live, core = memory(weighty.pid), core_of(weighty, tmp_path)
    result = memory(core)
    assert "resident" not in result["memory"]["total"] and "does not tell what was resident" in result["notes"][0]
    for kind in "heap-in-use", "heap-free", "stacks", "shared":
        assert column(result["memory"], "address_space")[kind] == column(live["memory"], "address_space")[kind]
    assert result["memory"]["heaps"][0]["groups"] == live["memory"]["heaps"][0]["groups"]
    assert "would overwrite" in command("memory", core, "-o", core).stderr


def test_vmstat_gives_the_same_split(weighty):
    [result] = json.loads(command("inspect", weighty.pid, "-c", "vmstat", "--json", "-").stdout)["commands"]
    assert result["kinds"] == memory(weighty.pid)["memory"]["kinds"]


def test_growth_by_kind_and_size(tmp_path):
    saved, bare = tmp_path / "saved", tmp_path / "bare"
    with malloced("small") as process:
        memory(process.pid, "-o", saved)
        memory(process.pid, "-o", bare, "--no-heap")
        assert "hardly changed" in memory(process.pid, "--since", saved)["verdict"]
        grow(process)
        text = command("memory", process.pid, "--since", saved).stdout
        assert re.search(r"^ +\+1,000 +\+19M 20008-byte block$", text, re.M)
        by_core = memory(core_of(process, tmp_path), "--since", saved)["growth"]
        result, rough = memory(process.pid, "--since", saved, "-o", saved), memory(process.pid, "--since", bare)
        assert memory(process.pid, "--since", saved)["growth"]["groups"] == []
    kinds = mebibytes(result["growth"])
    assert (kinds["heap-in-use"], kinds["anonymous"], kinds["stacks"]) == (19, 3, 0)
    assert by_core["groups"] == result["growth"]["groups"]
    assert by_core["groups"] == [{"name": "20008-byte block", "blocks": 1000, "bytes": 20008000}]
    assert "grown by 22M" in result["verdict"] and "heap in use, led by 20008-byte block" in result["verdict"]
    assert mebibytes(rough["growth"])["anonymous"] == 22 and "not walked" in rough["notes"][0]


@pytest.mark.parametrize("encoding, ending", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_sample_is_read_however_it_was_saved(weighty, encoding, ending, tmp_path):
    (tmp_path / "saved").write_bytes(SAMPLE.read_text().replace("\n", ending).encode(encoding))
    result = memory(weighty.pid, "--since", tmp_path / "saved")
    assert result["growth"]["groups"][-2] == {"name": "shop::Order", "blocks": -1000, "bytes": -1048000}
    assert {"name": "4104-byte block", "blocks": 48, "bytes": 48 * 4104} in result["growth"]["groups"]
    assert column(result["growth"])["shared"] == 5 * MIB and "another process" in result["notes"][0]


@pytest.mark.parametrize("change, complaint", [
    (lambda text: "", "is empty"), (lambda text: text[:700], "cut short"),
    (lambda text: '{"format": 1, "findings": []}', "not saved by"),
    (lambda text: "inquest-snapshot 1\n", "not saved by"),
    (lambda text: text.replace("1048000", "-5"), '"bytes" is missing or wrong'),
    (lambda text: text.replace('"shared"', '"other"'), '"kinds" is missing or wrong'),
])
def test_bad_input_is_refused_clearly(weighty, change, complaint, tmp_path):
    (tmp_path / "saved").write_text(change(SAMPLE.read_text()))
    done = command("memory", weighty.pid, "--since", tmp_path / "saved")
    assert (done.returncode, done.stdout) == (1, "") and complaint in done.stderr


@pytest.mark.needs_root
def test_a_limit_above_a_group_that_comes_late_in_a_long_list(tmp_path):
    """As in a pod under version 1 of cgroups. The shell's list of groups is covered with one of our making."""
    pod = "/kubepods/" + "p" * 200
    (tmp_path / "list").write_text("".join(f"{number}:name=other:{pod}/box\n" for number in range(30, 1, -1))
                                   + f"1:hugetlb,memory:{pod}/box\n0::/\n")
    for group, limit in (pod, 100 * MIB), (pod + "/box", 2 ** 63 - 4096):
        (folder := tmp_path / f"memory{group}").mkdir(parents=True)
        (folder / "memory.limit_in_bytes").write_text(f"{limit}\n")
        (folder / "memory.usage_in_bytes").write_text(f"{MIB}\n")
    script = 'mount --bind "$0" /sys/fs/cgroup && mount --bind "$0/list" /proc/$$/cgroup && exec "$@" $$'
    result = memory("--no-heap", prefix=["unshare", "--mount", "sh", "-c", script, tmp_path])
    assert (result["memory"]["limit"], result["memory"]["limit_usage"]) == (100 * MIB, MIB)


@pytest.mark.needs_root
def test_the_cgroups_limit(tmp_path):
    """In a mount namespace, inquest is shown files of our making for both versions of cgroups."""
    (tmp_path / "memory").mkdir()
    for name, text in {"memory.max": 100 * MIB, "memory.current": 99 * MIB, "memory.stat": f"\ninactive_file {4 * MIB}",
                       "memory/memory.limit_in_bytes": 100 * MIB, "memory/memory.usage_in_bytes": 99 * MIB,
                       "memory/memory.stat": f"\ntotal_inactive_file {4 * MIB}"}.items():
        (tmp_path / name).write_text(f"{text}\n")
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@" $$'
    prefix = ["unshare", "--mount", "sh", "-c", script, tmp_path]
    result = memory("--no-heap", prefix=prefix)
    assert (result["memory"]["limit"], result["memory"]["limit_usage"]) == (100 * MIB, 95 * MIB)
    assert result["verdict"].endswith("its cgroup is at 95% of its 100M limit")


def test_fuzzed_files():
    fuzz("footprint", 2000, SAMPLE)
