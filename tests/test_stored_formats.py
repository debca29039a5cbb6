"""What an earlier inquest has stored stays readable, and what a later one has stored is refused by its number."""
import os
import struct
import subprocess

import pytest

from commands import command
from harness import ROOT

SAMPLES = ROOT / "tests" / "samples"
THREADS_NOTE, ROOTS_NOTE = (struct.pack("<I8s", kind, b"INQUEST") for kind in (0x494e5101, 0x494e5102))

# sample: the command that reads it, something that it must find there, and the bytes before each of its format numbers.
FORMATS = {
    "record-1.json": (["symbolize"], "inquest: use-after-free: read of", [b'"inquest_record":']),
    "record-1-check.json": (["symbolize"], "inquest: lock-order", [b'"inquest_record":']),
    "record-1-crash.json": (["symbolize"], "inquest: stack-overflow", [b'"inquest_record":']),
    "snapshot-1.snapshot": (["leaks"], "194,446 bytes in 102 blocks", [b"inquest-snapshot "]),
    "stack-log-1.log": (["profile"], "rwlock settings+0x8", [b'"inquest_stack_log":']),
    "memory-1.json": (["memory", os.getpid(), "--since"], "another process", [b'"format": ']),
    "dump-1.core.zst": (["stacks"], '"culprit"', [THREADS_NOTE]),
    "dump-roots-1.core.zst": (["stacks"], '"vector"', [ROOTS_NOTE]),
    "dump-whole-1.core.zst": (["inspect", "-c", "print (char *)$rsi"], "kept in a dump", [THREADS_NOTE, ROOTS_NOTE]),
    "patches-1.core.zst": (["inspect", "-c", "patch list"], "returns 42 at once", [b"inquest-patches\0"]),
}


def test_every_numbered_sample_has_a_row():
    assert {path.name for path in SAMPLES.glob("*-[0-9]*")} == set(FORMATS)


@pytest.mark.parametrize("sample", FORMATS)
def test_a_sample_is_read(sample):
    words, found, _ = FORMATS[sample]
    done = command(*words, SAMPLES / sample)
    assert done.returncode == 0 and found in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("sample, mark", [(sample, mark) for sample, row in FORMATS.items() for mark in row[2]])
def test_a_later_format_is_refused(sample, mark, tmp_path):
    words, found, _ = FORMATS[sample]
    contents = subprocess.check_output(["zstdcat", "-f", SAMPLES / sample])
    later = contents.replace(mark + b"1", mark + b"9").replace(mark + b"\1", mark + b"\x09")
    (tmp_path / "later").write_bytes(later)
    done = command(*words, tmp_path / "later")
    assert done.returncode == 1 and found not in done.stdout
    assert "is in format 9, and this inquest reads format 1; use a newer one" in done.stderr
