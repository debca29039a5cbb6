"""--stats."""
import re

from harness import build, functions, run, run_bare

COMMANDS = "cache 1000 1000\nflicker 50000 24\nevict 900 0\nhoard 300 2000\n"


def test_counts_sizes_and_rankings(mode):
    result = run(build("holder.c"), options=["--stats"], input=COMMANDS, mode=mode).assert_clean()
    [process] = result.json["statistics"]
    others = process["allocations"] - 51300  # the buffers of stdin and stdout
    assert (others, process["frees"]) == (2, 50900)
    buffers = process["bytes_in_use"] - 700000
    assert (process["peak_bytes"], process["allocated_bytes"]) == (1000024 + buffers, 2800000 + buffers)
    assert process["paged_blocks"] == result.json["summary"]["paged_blocks"]
    assert 0 < process["peak_at_ns"] < process["elapsed_ns"]
    assert abs(process["allocations_per_second"] - process["allocations"] * 1e9 / process["elapsed_ns"]) <= 1
    assert process["heap_resident"] > 100000 and process["tables_resident"] > 0
    assert {row["up_to"]: row["allocations"] for row in process["sizes"]} == {32: 50000, 1024: 1000, 2048: 300, 4096: 2}

    def ranked(ranking, key):
        return [(functions(entry["frames"])[1], entry[key]) for entry in process[ranking]]

    assert ranked("peak", "peak_bytes")[0] == ("cache", 1000000) and ("flicker", 24) in ranked("peak", "peak_bytes")
    assert sum(entry["peak_bytes"] for entry in process["peak"]) == process["peak_bytes"]
    assert ranked("busiest", "allocations")[:3] == [("flicker", 50000), ("cache", 1000), ("hoard", 300)]
    assert ranked("shortest_lived", "frees") == [("flicker", 50000), ("cache", 900)]
    assert re.search(r"allocations +51,302 \([\d,]+ a second\)", result.stderr)
    assert re.search(r"held at the peak: 1,000,000 bytes\n +#0 calloc\n +#1 cache ", result.stderr)


def test_a_growing_block_counts_once():
    [process] = run("perl", "-e", '$s .= "x" x 1000 for 1..20000', options=["--stats"]).json["statistics"]
    assert 20e6 < process["peak_bytes"] < 60e6


def test_each_process_has_its_own_and_the_busiest_is_first():
    script = f"(true); {build('holder.c')}; /bin/true; /bin/true; true"
    result = run("sh", "-c", script, options=["--stats", "--quiet"], input=COMMANDS)
    processes = result.json["statistics"]
    assert processes[0]["allocations"] == 51302 and len({process["pid"] for process in processes}) == 5
    assert "these are the 3 busiest of 5 processes" in result.stderr


def test_without_a_launcher():
    errors = run_bare(build("holder.c"), options="--stats", input=COMMANDS).stderr
    assert "  frees        50,900 (" in errors and re.search(r"short-lived site \w{8}: 50,000 blocks", errors)
