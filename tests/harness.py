"""Builds test programs and runs them under inquest."""
import fcntl
import hashlib
import json
import os
import re
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
INQUEST = ROOT / "build" / "inquest"
AGENT = ROOT / "build" / "libinquest.so"
SANITIZED = ROOT / "build" / "sanitize" / "inquest"
BUILT = ROOT / "build" / "test-programs"
TIMEOUT = 120
NAMESPACE = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--fork", "--pid", "--mount-proc"]

# Every placement and every way of making guards. "sanitized" runs our own code under ASan and UBSan.
MODES = {
    "auto": [],
    "packed": ["--guard=off"],
    "all": ["--guard=all"],
    "mprotect": ["--guard=all", "--guard-method=mprotect"],
    "sanitized": [],
    "sanitized-packed": ["--guard=off"],
}


def build(source, *flags, compiler=None, name=None):
    """Compiles like a distribution does: optimized, and without frame pointers."""
    source = PROGRAMS / source
    compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
    inputs = b"".join(path.read_bytes() for path in [source, *sorted(PROGRAMS.glob("*.h"))])
    key = hashlib.sha256(repr((compiler, flags, source.stat().st_mtime_ns)).encode() + inputs).hexdigest()[:12]
    output = BUILT / key / (name or source.stem)
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(output.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run([compiler, "-O2", "-g", "-w", "-fomit-frame-pointer", "-fno-builtin", "-pthread",
                            "-fno-optimize-sibling-calls", "-U_FORTIFY_SOURCE", "-D_GNU_SOURCE", source,
                            "-o", output, *flags], check=True)
    return output


def marked_line(source, case, mark):
    """The line of CASE(case) that ends in a comment with this word."""
    lines = (PROGRAMS / source).read_text().splitlines()
    start = lines.index(f"CASE({case})") if case else 0
    for number, line in enumerate(lines[start + 1:], start + 2):
        assert not (case and line.startswith("CASE(")), f"{case} has no line marked {mark}"
        if re.search(rf"// .*\b{mark}\b", line):
            return number
    raise AssertionError(f"no line marked {mark}")


def cases_of(source):
    return re.findall(r"^CASE\((\w+)\)$", (PROGRAMS / source).read_text(), re.M)


def execute(command, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    options["env"] = {**os.environ, **options.get("env", {})}
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=TIMEOUT,
                          **options)
    if any(str(SANITIZED.parent) in word for word in words):
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    json: dict

    @property
    def findings(self):
        """Other than leaks, which most test programs have."""
        return [finding for finding in self.json["findings"] if finding["kind"] != "leak"]

    @property
    def leaks(self):
        return [finding for finding in self.json["findings"] if finding["kind"] == "leak"]

    @property
    def finding(self):
        assert len(self.findings) == 1, self.stderr
        return self.findings[0]

    def assert_clean(self):
        assert (self.status, self.findings, self.json["unchecked"]) == (0, [], []), self.stderr
        assert self.json["summary"]["processes"] > 0
        return self


def run(*command, options=(), mode="auto", prefix=(), inquest=None, verb="run", **more):
    inquest = inquest or (SANITIZED if mode.startswith("sanitized") else INQUEST)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result.json"
        done = execute([*prefix, inquest, verb, "--json", path, *MODES[mode], *options, "--", *command], **more)
        text = path.read_text() if path.exists() else ""
        return Run(done.returncode, done.stdout, done.stderr, json.loads(text) if text else None)


def run_bare(*command, options="", **more):
    return execute(command, env={"LD_PRELOAD": str(AGENT), "INQUEST_OPTIONS": options}, **more)


def needs_kernel_cores():
    if not re.fullmatch(r"[^|/]+\n", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("the kernel does not write cores into the working directory")


def kernel_core(folder, *line, **more):
    """Of a program that crashes."""
    needs_kernel_cores()
    folder.mkdir(exist_ok=True)
    execute(line, cwd=folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (1 << 30, 1 << 30)), **more)
    [core] = folder.glob("core*")
    return core


def functions(stack):
    return [frame.get("function") for frame in stack]


def line_in(stack, source):
    """The innermost line of the stack that is in this file."""
    return next(frame["line"] for frame in stack if frame.get("file", "").endswith("/" + source))


def fuzz(target, rounds, *samples):
    """Runs a fuzz target under the sanitizers, on seeded mutations of the samples."""
    done = execute([SANITIZED.parent / f"fuzz_{target}", rounds, *samples])
    assert (done.returncode, done.stdout) == (0, f"{(rounds + 1) * len(samples)} runs\n"), done.stderr
