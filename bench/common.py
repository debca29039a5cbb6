"""What the benchmarks share."""
import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence, TypeVar

ROOT = Path(__file__).resolve().parent.parent
INQUEST = str(ROOT / "build" / "inquest")
SOURCES = ROOT / "bench" / "workloads"
BUILT = ROOT / "build" / "workloads"

Answer = TypeVar("Answer")


def compiled(source: str, name: str, *flags: str) -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-O2", "-g", str(SOURCES / source), "-o", str(BUILT / name), *flags], check=True)
    return BUILT / name


def gcc_library(name: str) -> str:
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


def timed(work: Callable[[], Answer]) -> tuple[float, Answer]:
    start = time.monotonic()
    answer = work()
    return time.monotonic() - start, answer


def spread(runs: list[float], unit: str, digits: int = 2) -> str:
    """The median, and the range if there are several."""
    middle = f"{statistics.median(runs):,.{digits}f}{unit}"
    return middle if len(runs) == 1 else f"{middle} ({min(runs):,.{digits}f}-{max(runs):,.{digits}f})"


def seconds_cell(runs: list[float]) -> str:
    return spread(runs, " s")


def milliseconds_cell(runs: list[float]) -> str:
    return spread([1000 * run for run in runs], " ms", 1)


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the largest process
    output: str


@functools.cache
def measurer() -> str:
    return str(compiled("measure.c", "measure", "-D_GNU_SOURCE"))


@functools.cache
def warmer() -> str:
    return str(compiled("warm.c", "warm"))


def warm(megabytes: int) -> None:
    """Call it just before a run that needs up to that much new memory; see warm.c."""
    subprocess.run([warmer(), str(megabytes)], check=True)


def cost_of(command: Sequence[object], env: Optional[dict[str, str]] = None, text: str = "") -> Cost:
    """It must succeed. `text` is its input."""
    words = [str(word) for word in command]
    scratch = tempfile.TemporaryFile
    with scratch() as given, scratch() as output, scratch() as errors, scratch() as figures:
        given.write(text.encode())
        given.seek(0)
        done = subprocess.run([measurer(), str(figures.fileno()), *words], stdin=given, stdout=output, stderr=errors,
                              pass_fds=[figures.fileno()], env={**os.environ, **(env or {})})
        for file in output, errors, figures:
            file.seek(0)
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} failed:\n{errors.read().decode(errors='replace')[-2000:]}")
        seconds, cpu_seconds, kilobytes = map(float, figures.read().split())
        return Cost(seconds, cpu_seconds, kilobytes / 1024, output.read().decode("latin-1"))


@contextlib.contextmanager
def started(command: Sequence[object]) -> Iterator[tuple["subprocess.Popen[str]", str]]:
    """A program that prints a line when it is ready, and ends with its input."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        yield process, process.stdout.readline().strip() if process.stdout else ""


def progress(what: str) -> None:
    print(f"measuring {what}", file=sys.stderr)
