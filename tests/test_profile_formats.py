"""Profiles as pprof files and as web pages, and profiles of saved gdb text."""
import gzip
import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from browser import chromium
from commands import command
from harness import TIMEOUT, build, execute, fuzz, marked_line
from profiled import await_probes, contended, profiling
from waiter import gdb, waiting

PROBES = 10
CALL = "store::(anonymous namespace)::Queue<std::function<void(int)> >::operator()"
COMPARISON = "store::(anonymous namespace)::Queue<int>::operator<"
MARKUP = "<img src=x onerror=alert(1)><!--<script>"
THREAD_NAME = r'</script>"\x1b[2J'
ALL_STACKS = "thread apply all bt"


def profile(*words):
    done = command("profile", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.fixture(scope="module")
def process(folder):
    """Six threads: three wait for a mutex and one for an rwlock, which the main thread holds; one is idle."""
    program = folder / MARKUP
    shutil.copy(build("awkward.cc"), program)
    with waiting(program=program) as started:
        yield started


def written(folder, form, *source):
    path = folder / f"profile.{form}"
    profile("--format", form, "-o", path, *source)
    return path


def live(process):
    return "--probes", PROBES, "--sleep", "10ms", process.pid


# pprof


def pprof(path, *options):
    done = execute(["go", "tool", "pprof", *options, path], env={"TZ": "UTC"})
    assert done.returncode == 0 and done.stderr in ("", "Main binary filename not available.\n"), done.stderr
    return done.stdout


def tags(path):
    """For each label, the samples with each of its values."""
    parts = re.split(r"^ *(\w+): Total .*$", pprof(path, "-sample_index=samples", "-tags"), flags=re.M)
    return {key: {value: float(count) for count, value in re.findall(r"([\d.]+) \( *[\d.]+%\): (.*)", text)}
            for key, text in zip(parts[1::2], parts[2::2])}


def inlined_pair(caller):
    return (rf" take_ledger \S*awkward.cc:{marked_line('awkward.cc', None, 'takes')}\b.*\n"
            rf" +{caller} \S*awkward.cc:{marked_line('awkward.cc', None, 'calls')}\b")


def test_pprof_reads_a_profile(folder, process):
    path = written(folder, "pprof", *live(process))
    assert b"ledger_lock" in gzip.decompress(path.read_bytes())
    labels = tags(path)
    assert sum(labels["activity"].values()) == 6 * PROBES
    assert labels["activity"]["lock"] == 4 * PROBES and labels["activity"]["idle"] >= PROBES
    assert (labels["thread"]["queuer"], labels["thread"][THREAD_NAME]) == (3 * PROBES, PROBES)
    assert labels["wait"]["mutex ledger_lock"] == 3 * PROBES

    raw = pprof(path, "-raw")
    period = int(re.search(r"^PeriodType: wall nanoseconds\nPeriod: (\d+)$", raw, re.M)[1])
    assert "samples/count wall/nanoseconds" in raw
    assert re.search(rf"^ +{3 * PROBES} +{3 * PROBES * period}: ", raw, re.M)
    assert re.search(inlined_pair(r".*Queue<.*operator\(\).*"), raw)
    assert re.search(rf"^1: \S+ \S*/{re.escape(MARKUP)} +\[FN\]\[FL\]\[LN\]\[IN\]$", raw.split("Mappings")[1], re.M)
    assert re.search(rf" {3 * PROBES} +50(\.00)?% +queues", pprof(path, "-sample_index=samples", "-top"))


# Saved text


def on_terminal(*words):
    """What a user of gdb sees, who answers each prompt of its pager."""
    ours, theirs = pty.openpty()
    line = ["gdb", "-nx", "-q", "-iex", "set debuginfod enabled off", *words, "-ex", "detach", "-ex", "quit"]
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        seen, answered = b"", 0
        try:
            while more := os.read(ours, 65536):
                seen += more
                os.write(ours, b"\n" * (seen.count(b"without paging--") - answered))
                answered = seen.count(b"without paging--")
        except OSError:  # gdb has closed the terminal
            pass
    os.close(ours)
    return seen.decode(errors="surrogateescape")


@pytest.fixture(scope="module")
def saved(process):
    return gdb("-p", process.pid, "-ex", ALL_STACKS)


def typed_in(process, height):
    return on_terminal("-p", str(process.pid), "-ex", "set width 70", "-ex", f"set height {height}", "-ex", "bt",
                       "-ex", f"{ALL_STACKS} full")


@pytest.fixture(scope="module")
def typed(process):
    """With colours, CRLF, wrapped lines, local variables and a plain `bt` first."""
    text = typed_in(process, 100000)
    assert "\033[3" in text and re.search(r"^ +at ", text, re.M) and "in decoy" in text
    return text


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "stacks.txt"
        path.write_bytes(text.encode(encoding, "surrogateescape" if encoding == "utf-8" else "replace"))
        return path
    return write


def compact(path):
    lines = (line.split(maxsplit=1) for line in profile("--compact", "--idle", path).splitlines())
    return {stack: int(count) for count, stack in lines}


def count_of(stacks, part):
    return sum(count for stack, count in stacks.items() if part in stack)


def test_gdb_text_gives_functions_without_arguments(save, saved):
    stacks = compact(save(saved))
    assert sum(stacks.values()) == 6 and count_of(stacks, "decoy") == 0
    assert count_of(stacks, f",take_ledger,{CALL},queues,") == 3
    assert count_of(stacks, f",{COMPARISON},compares,") == 1
    assert count_of(stacks, ",in_handler,<signal handler called>,") == 1


def test_gdb_text_gives_locks_threads_and_inlined_calls(save, saved, tmp_path):
    path = written(tmp_path, "pprof", save(saved))
    labels = tags(path)
    assert (labels["wait"]["mutex ledger_lock"], labels["wait"]["rwlock index_lock"]) == (3, 1)
    assert labels["thread"]["queuer"] == 3
    raw = pprof(path, "-raw")
    assert re.search(inlined_pair(re.escape(CALL)), raw) and "wall" not in raw


def prefixed(form):
    return lambda text: "".join(form.format(number) + line for number, line in enumerate(text.splitlines(True)))


DISGUISES = {
    "as typed": lambda text: text,
    "time": prefixed("2026-03-01T10:00:00.{:06}Z "),
    "syslog": prefixed("Mar  1 10:00:00 db1 gdb[77]: "),
    "numbered": prefixed("{:6}\t"),
    "grep": prefixed("stacks.txt:"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "web page": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    "capitals": lambda text: re.sub(r"\b(Thread|in|at|from|0x\w+)\b", lambda word: word[0].upper(), text),
}


def everything(path):
    return gzip.decompress(written(path.parent, "pprof", path).read_bytes())


def test_prompts_of_the_pager_in_the_middle_of_lines(save, saved, process):
    paged = typed_in(process, 3)
    assert re.search(r"\w(\033\[\S+)?--Type <RET>", paged)
    assert everything(save(paged)) == everything(save(saved))


def test_gdb_text_as_people_save_it(save, saved, typed):
    expected = everything(save(saved))
    for name, disguise in DISGUISES.items():
        assert everything(save(disguise(typed))) == expected, name
    stacks = compact(save(saved))
    for encoding in "utf-8-sig", "utf-16", "utf-16-be":
        assert compact(save(typed, encoding)) == stacks, encoding


@pytest.mark.parametrize("form", ["{text}", "{text}TS 250000000.{second} 2026-03-01 10:00:00\n",
                                  "TS {second}.250000000 2026-03-01 10:00:00\n{text}"])
def test_several_samples_in_a_file(save, saved, tmp_path, form):
    path = save("".join(form.format(text=saved, second=1772359200 + 2 * i) for i in range(3)))
    assert count_of(compact(path), ",queues,") == 9
    times = re.findall(r"^Time: (\S+ \S+)", pprof(written(tmp_path, "pprof", path), "-raw"), re.M)
    assert times == (["2026-03-01 10:00:00.25"] if "TS" in form else [])


def test_plain_backtraces_are_samples_of_one_thread(save, process):
    stacks = compact(save(gdb("-p", process.pid, "-ex", "frame", "-ex", "bt", "-ex", "bt")))
    assert list(stacks.values()) == [2] and count_of(stacks, ",hold_locks,main") == 2


def test_eu_stack_text(save, process, tmp_path):
    path = save(execute(["eu-stack", "-p", process.pid, "--inlines", "--source", "--module"]).stdout)
    stacks = compact(path)
    assert sum(stacks.values()) == 6 and count_of(stacks, ",take_ledger,") == 3
    assert re.search(inlined_pair(r".*operator\(\)"), pprof(written(tmp_path, "pprof", path), "-raw"))


@pytest.mark.parametrize("frames, ending, is_cut", [
    (3, "", False), (3, "Backtrace stopped: previous frame inner to this frame (corrupt stack?)\n", True),
    (3, "(More stack frames follow...)\n", True), (3, "#7  0x1 in far () at a.c:1\n", True),
    (3, "#3  0x1 in torn (text=0x4", True), (10000, "", False), (10001, "", True)])
def test_a_stack_that_is_not_whole_says_so(save, frames, ending, is_cut):
    text = "Thread 1 (LWP 5):\n" + "".join(f"#{i}  0x{i + 1:x} in f{i} () at a.c:1\n" for i in range(frames)) + ending
    folded = profile("--format", "folded", "--idle", save(text))
    assert folded.startswith("[unknown];") == is_cut and f"f{min(frames, 10000) - 1};" in folded
    assert "f10000" not in folded and "far" not in folded


def test_a_stack_of_system_code_alone_is_shown(save):
    names = ["yields", "spins", "serves"]
    text = "".join(f"#{i}  0x00007f000000100{i} in {name} () from /lib/libc.so.6\n" for i, name in enumerate(names))
    assert re.findall(r"#\d (\w+)", command("profile", save(text)).stdout) == names


def test_a_file_without_stacks_is_refused(save):
    path = save("ptrace: Operation not permitted.\n# 1 comment\n")
    done = command("profile", path)
    assert done.returncode == 1 and f"{path} holds no stacks" in done.stderr


def test_damaged_text(saved, typed, tmp_path):
    samples = {"saved": saved + "TS 250000000.1772359200\n", "typed": typed[:20000],
               "eu": "TID 5:\n#0  0x12 - 1 f(int) - /lib/a.so\n    a.c:1:2\n#1  0x12 g\n"}
    for name, text in samples.items():
        (tmp_path / name).write_text(text, errors="surrogateescape")
    fuzz("gdb_text", 200, *(tmp_path / name for name in samples))


# The page


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def browser(running_browser):
    yield running_browser
    assert running_browser.complaints() == [] and len(running_browser.requests()) == 1


def bar(browser, across, row):
    """What the flame graph says of the bar there."""
    browser.hover("#flame", across, 20 * row + 10)
    return browser.text("#tip").splitlines()


def test_the_page_of_a_process(browser, folder, process):
    browser.open(written(folder, "html", *live(process)))
    assert "ledger_lock" in browser.text("#verdict")
    assert browser.evaluate("document.title") == f"{MARKUP} - inquest profile" and MARKUP in browser.text("#subject")
    assert f"{THREAD_NAME} (1)" in browser.ask("#thread", "[...it.options].map(option => option.text)")
    assert browser.evaluate("document.images.length") == 0

    assert "ledger_lock" in browser.text("section.lock summary") and "queues" not in browser.text("section.lock")
    browser.click("section.lock summary")
    browser.text("section.lock")  # one frame opens the entry, and the next its first stacks
    waiters, holders = browser.text(".sides > :first-child"), browser.text(".sides > :last-child")
    assert f"awkward.cc:{marked_line('awkward.cc', None, 'takes')}" in waiters and "hold_locks" not in waiters
    assert "hold_locks" in holders and browser.text(".sides .title").startswith("take_ledger ← ")

    browser.click("#idle")
    assert browser.text("#shown").startswith(f"{6 * PROBES} samples")
    browser.type("#search", "LEDGER")
    assert browser.text("#matched") == "50.0% match"
    browser.ask("#thread", "it.focus()")
    browser.call("Input.dispatchKeyEvent", type="char", text="q")
    assert (browser.text("#shown"), browser.text("#matched")) == (f"{3 * PROBES} samples, click to zoom", "100% match")


def test_the_stall_can_be_selected(browser, tmp_path):
    page, facts = tmp_path / "stall.html", tmp_path / "stall.json"
    with contended("stall") as stalling, profiling(stalling.pid, "--on", "stall=300ms", "--interval", "10ms",
                                                   "--format", "html", "-o", page, "--json", facts) as inquest:
        await_probes(inquest, 30)
        print(file=stalling.stdin, flush=True)
        inquest.communicate(timeout=TIMEOUT)
    result = json.loads(facts.read_text())
    browser.open(page)
    assert browser.text("#verdict") == result["verdict"] and result["verdict"].startswith("stall at ")
    browser.click("#select-stall")
    start, probes = re.fullmatch(r"([\d.]+) s to [\d.]+ s, (\d+) probes", browser.text("#range")).groups()
    assert float(start) == pytest.approx(result["stall"]["after_seconds"], abs=0.01)
    assert 1 < int(probes) < result["probes"]


def timed_text(stacks_at):
    """A hundred samples, a second apart."""
    return "".join(f"TS {1772359200 + second}.000000000\n" + "".join(
        f"Thread {tid} (LWP {tid}):\n" + "".join(f"#{i}  0x{i + 1:x} in {name} () at a.c:1\n"
                                                 for i, name in enumerate(stack))
        for tid, stack in enumerate(stacks_at(second), 1)) for second in range(100))


def test_search_zoom_and_timeline(browser, save, tmp_path):
    stuck = ["__lll_lock_wait", "pthread_mutex_lock", "commit", "main"]
    usual = [["parse", "parse", "main"]] * 3 + [["render", "main"]]
    browser.open(written(tmp_path, "html", save(timed_text(lambda second: [stuck] * 4 if second == 70 else usual))))
    assert browser.text("#shown") == "400 samples, click to zoom"
    assert bar(browser, 0.5, 2)[0] == "parse" and bar(browser, 0.5, 2)[1].startswith("297 samples, 74.3%")

    browser.type("#search", "pars")
    assert browser.text("#matched") == "74.3% match"
    browser.type("#search", "nothing")
    assert browser.text("#matched") == "0% match"

    browser.click("#flame", 0.9, 50)
    assert browser.text("#shown") == "400 samples, zoomed to 24.8%" and bar(browser, 0.1, 2)[0] == "render"
    browser.click("#reset")
    assert bar(browser, 0.1, 2)[0] == "parse"

    def at(second):
        width = browser.ask("#timeline", "it.clientWidth")
        return (52 + (width - 52) * second / 100) / width

    browser.drag("#timeline", at(71.5), at(68.5), 60)
    assert browser.text("#range") == "68.00 s to 72.00 s, 4 probes" and browser.text("#shown").startswith("16 samples")
    browser.click("#timeline", at(70.5), 60)
    assert "4 threads waiting for locks" in browser.text("#tip")
    assert bar(browser, 0.1, 2)[0] == "commit" and bar(browser, 0.9, 2)[2] == "100% waiting for locks"
    browser.click("#select-all")
    assert browser.text("#shown").startswith("400 samples")


def test_the_page_of_untimed_text_shows_names_as_text(browser, save, tmp_path):
    name = "</script><img/src=x>&amp;'\\\a\udcff"
    path = save(f"Thread 1 (LWP 5):\n#0  0x1 in {name} () at <b>.c:1\n#1  0x2 in main () at a.c:1\n")
    browser.open(written(tmp_path, "html", path))
    assert bar(browser, 0.5, 2)[0] == r"</script><img/src=x>&amp;'\\x07\xff"
    assert browser.text("#timeline-section") == "" and browser.evaluate("document.images.length") == 0
    assert json.loads(browser.ask("#report-data", "it.textContent"))["title"].endswith("inquest profile")
