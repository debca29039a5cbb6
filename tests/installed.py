"""The packages of this build, and a user who has nothing but those."""
import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import AGENT, BUILT, INQUEST, ROOT

NOBODY = 65534
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if os.getuid() == 0 else []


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
    """A folder of that user's, with a space in its path."""
    with tempfile.TemporaryDirectory(prefix="new user ") as folder:
        if AS_USER:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def unpack_tarball(folder):
    shutil.unpack_archive(package("*.tar.gz"), folder)
    return next(folder.glob("inquest-*"))
