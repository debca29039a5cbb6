"""The packages of this build, and a place to install them."""
import contextlib
import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import AGENT, BUILT, INQUEST, ROOT


def package(pattern):
    """Made once for each build."""
    inputs = [INQUEST, AGENT, ROOT / "scripts" / "package.sh", *(ROOT / "examples").rglob("*")]
    folder = BUILT / f"packages-{max(path.stat().st_mtime_ns for path in inputs)}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob("*.deb")):
            subprocess.run([ROOT / "scripts" / "package.sh", ROOT / "build", folder], check=True)
    return next(folder.glob(pattern))


@contextlib.contextmanager
def home():
    """An empty folder with a space in its path."""
    with tempfile.TemporaryDirectory(prefix="new user ") as folder:
        yield Path(folder)


def unpack_tarball(folder):
    shutil.unpack_archive(package("*.tar.gz"), folder)
    return next(folder.glob("inquest-*"))
