"""--production. Its sample is random, so a test that needs a certain block to be in it tries a few times."""
import json

import pytest

from harness import INQUEST, build, execute, functions, line_in, marked_line, run, run_bare
from holder import holder, leaks, leaks_command

TRIES = 8


def first_with_findings(*command, **more):
    results = (run(*command, options=["--production"], **more) for _ in range(TRIES))
    return next(result for result in results if result.findings and result.findings[0]["kind"] != "crash")


@pytest.mark.parametrize("mode", ["auto", "sanitized"])
@pytest.mark.parametrize("case, kind, roles", [
    ("rare_use_after_free", "use-after-free", ["access", "freed", "allocated"]),
    ("rare_overflow", "heap-overflow", ["access", "allocated"]),
    ("rare_double_free", "double-free", ["access", "freed", "allocated"]),
])
def test_a_rare_site_is_caught_and_the_program_carries_on(case, kind, roles, mode):
    result = first_with_findings(build("sampled.c"), case, mode=mode)
    assert (result.status, result.stdout, result.finding["kind"]) == (99, "done\n", kind)
    for role in roles:
        assert line_in(result.finding["stacks"][role], "sampled.c") == marked_line("sampled.c", case, role)
    assert 0 < result.json["summary"]["paged_blocks"] < 10000 and "sampled blocks" in result.stderr


def test_without_a_launcher_it_records_and_keeps_the_status(tmp_path):
    tmp_path = tmp_path / "to" / "be" / "made"
    options = f"--production  --out {tmp_path}"
    done = next(done for done in (run_bare(build("sampled.c"), "rare_use_after_free", options=options)
                                  for _ in range(TRIES)) if done.stderr)
    assert (done.returncode, done.stdout) == (0, "done\n") and done.stderr.startswith("inquest: use-after-free: ")
    assert [json.loads(path.read_text())["kind"] for path in tmp_path.iterdir()] == ["use-after-free"]


def test_the_sample_is_small_and_steady_and_differs_between_processes():
    samples = [[int(word) for word in run_bare(build("sampled.c"), "which_are_sampled",
                                               options="--production").stdout.split()[:-1]]
               for _ in range(2)]
    assert samples[0] != samples[1]
    assert all(5 < len(sample) < 500 and max(sample) > 50000 for sample in samples)


def test_the_memory_is_capped():
    counts = [int(run_bare(build("sampled.c"), "hoards",
                           options=f"--production --production-memory={size}").stdout.split()[0])
              for size in ("1M", "64M")]
    assert 0 < counts[0] * 20480 <= 1 << 19 and counts[1] > 4 * counts[0]


@pytest.mark.parametrize("mode", ["auto", "sanitized"])
def test_both_kinds_of_block_serve_every_function(mode):
    assert run(build("sampled.c"), "every_function", options=["--production"],
               mode=mode).assert_clean().stdout == "done\n"


@pytest.mark.parametrize("library", ["-ljemalloc", "-l:libtcmalloc_minimal.so.4"])
def test_another_allocator_keeps_its_blocks(library):
    result = run(build("sampled.c", library), "with_another_allocator", options=["--production"]).assert_clean()
    assert result.stdout == "done\n" and 0 < result.json["summary"]["paged_blocks"] < 5000


@pytest.mark.parametrize("way", [{"options": ["--production"]}, {"verb": "catch"}], ids=["production", "catch"])
def test_a_program_may_read_all_its_writable_memory(way):
    assert run(build("sampled.c"), "reads_its_memory", **way).assert_clean().stdout == "done\n"


def test_a_library_that_takes_the_place_of_another_is_named_rightly():
    plugins = [build("plugin.c", "-shared", "-fPIC", f"-DPLUGIN={name}", name=f"{name}.so") for name in ("one", "two")]
    finding = first_with_findings(build("sampled.c"), "reloading", *plugins).finding
    assert functions(finding["stacks"]["allocated"])[:3] == ["malloc", "two", "plugin_copy"]


def test_operators_are_sampled_too():
    finding = first_with_findings(build("operators.cc"), "dangling_reference").finding
    assert [functions(finding["stacks"][role])[0] for role in ("allocated", "freed")] == [
        "operator new", "operator delete"]


def test_what_needs_every_block_is_refused():
    for done in (execute([INQUEST, "run", "--production", "--stats", "true"]),
                 run_bare("true", options="--stats --production")):
        assert done.returncode == 125 and "--stats cannot be used with --production" in done.stderr
    with holder("--production") as server:
        assert "only a small sample" in leaks(server.pid)["notes"][0]
        assert "runs with --production" in leaks_command(server.pid, "--lost").stderr
