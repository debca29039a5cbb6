"""Runs C# programs on each .NET, and asks dotnet-dump about their cores."""
import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import dotnets
from harness import PROGRAMS, execute

MAJORS = dotnets.MAJORS


def program(source, major, *flags, **options):
    """The command that runs tests/programs/SOURCE. It is built without optimization, unless "-optimize" is given."""
    if not dotnets.home(major):
        pytest.skip(f".NET {major} is not installed")
    return dotnets.compile_program(PROGRAMS / source, major, *flags, **options)


@contextlib.contextmanager
def running(line, *words, env=None, prefix=()):
    """From when it has printed its first line, which is kept in `greeting`. It should end with its input."""
    with subprocess.Popen([str(word) for word in [*prefix, *line, *words]], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, env={**os.environ, "DOTNET_EnableDiagnostics": "0",
                                                       **(env or {})}) as process:
        try:
            process.greeting = process.stdout.readline().strip()
            assert process.greeting
            yield process
        finally:
            process.kill()


def dotnet_dump(core, *commands):
    """Its start takes a second or more, so ask everything at once."""
    if not dotnets.DOTNET_DUMP.exists():
        pytest.skip("dotnet-dump is not installed")
    done = execute(dotnets.dotnet_dump_command(core, *commands),
                   env={"DOTNET_ROOT": str(Path(shutil.which("dotnet")).resolve().parent)})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
