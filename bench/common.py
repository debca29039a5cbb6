"""What the benchmarks share."""
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, TypeVar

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


def seconds_cell(runs: list[float]) -> str:
    return f"{statistics.median(runs):.2f} s ({min(runs):.2f}-{max(runs):.2f})"


def print_rows(rows: list[list[str]]) -> None:
    """As a Markdown table; the first row is its head."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(text.ljust(width) for text, width in zip(row, widths)) + " |")
    print()


def print_target(name: str, value: float, limit: float, unit: str) -> None:
    print(f"{name}: {value:.2f}{unit}, target {limit}{unit}: {'met' if value <= limit else 'MISSED'}")
