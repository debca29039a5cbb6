"""The .NET runtimes at hand, C# programs for them, and dotnet-dump. The tests use it too."""
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Optional

from common import ROOT

FETCHED = ROOT / "build" / "dotnet"
DOTNET_DUMP = FETCHED / "tools" / "dotnet-dump"
MAJORS = [8, 9, 10]


def home(major: int) -> Optional[Path]:
    """The installation that has this runtime."""
    own = shutil.which("dotnet")
    for folder in [Path(own).resolve().parent, FETCHED / str(major) / "lib" / "dotnet"] if own else []:
        if any(folder.glob(f"shared/Microsoft.NETCore.App/{major}.*")):
            return folder
    return None


def framework(major: int, name: str = "Microsoft.NETCore.App") -> Path:
    return max(Path(home(major) or "/").glob(f"shared/{name}/{major}.*"))


def compile_program(source: Path, major: int, *flags: str, web: bool = False) -> list[str]:
    """Gives the command that runs it. The compiler is called directly, which takes a fraction of a build's time."""
    key = hashlib.sha256(repr((source, source.read_bytes(), major, flags, web)).encode()).hexdigest()[:12]
    output = FETCHED / "programs" / key / f"{source.stem}.dll"
    output.parent.mkdir(parents=True, exist_ok=True)
    names = ["Microsoft.NETCore.App", *(["Microsoft.AspNetCore.App"] if web else [])]
    settings = output.with_suffix(".runtimeconfig.json")
    with open(output.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not settings.exists():
            compiler = max(Path(shutil.which("dotnet") or "").resolve().parent.glob("sdk/*/Roslyn/bincore/csc.dll"))
            references = [f"-r:{path}" for name in names for path in framework(major, name).glob("*.dll")]
            done = subprocess.run(["dotnet", str(compiler), "-nologo", "-nostdlib", "-debug:portable", "-unsafe",
                                   "-warn:0", f"-define:NET{major}", *flags, *references, f"-out:{output}",
                                   str(source)],
                                  stdout=subprocess.PIPE, text=True, env={**os.environ, "DOTNET_TieredPGO": "0"})
            if done.returncode:
                raise RuntimeError(done.stdout)
            settings.write_text(json.dumps({"runtimeOptions": {
                "framework": {"name": names[-1], "version": f"{major}.0.0"},
                "configProperties": {"System.Globalization.Invariant": True}}}))
    return [f"{home(major)}/dotnet", str(output)]


def dotnet_dump_command(core: Path, *commands: str) -> list[str]:
    return [str(DOTNET_DUMP), "analyze", str(core), *(word for line in [*commands, "exit"] for word in ("-c", line))]
