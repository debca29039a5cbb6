"""A MariaDB of our own, on a private socket, with sysbench as its load. The tests use it too."""
import contextlib
import getpass
import os
import shutil
import subprocess
from pathlib import Path
from typing import ContextManager, Iterator

from common import SOURCES

TIMEOUT = 120


@contextlib.contextmanager
def serving(command: list[str], ready: str) -> Iterator["subprocess.Popen[str]"]:
    """Runs a server from when it prints `ready`, and stops it by SIGTERM."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        if not any(ready in line for line in process.stdout or []):
            raise RuntimeError(f"{command} did not start")
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=TIMEOUT)


class MariaDB:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.socket = str(folder / "socket")
        self.settings = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}",
                         "--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run(["mariadb-install-db", *self.settings, "--auth-root-authentication-method=normal"], check=True,
                       capture_output=True)

    @contextlib.contextmanager
    def running(self, prefix: list[str], *options: str) -> Iterator["subprocess.Popen[str]"]:
        server = shutil.which("mariadbd", path=os.environ["PATH"] + ":/usr/sbin") or "mariadbd"
        with serving([*prefix, server, *self.settings, *options, f"--socket={self.socket}", "--skip-networking",
                      f"--plugin-dir={self.folder}"], "ready for connections") as process:
            if not self.query("show databases like 'sbtest'"):
                self.query("create database sbtest")
                self.sysbench("prepare")
            yield process

    def query(self, text: str) -> str:
        return subprocess.check_output(["mariadb", "--no-defaults", "-uroot", "-S", self.socket, "-Ne", text],
                                       text=True)

    def sysbench_command(self, *words: str) -> list[str]:
        return ["sysbench", "oltp_read_write", f"--mysql-socket={self.socket}", "--mysql-user=root", "--tables=4",
                "--table-size=5000", *words]

    def sysbench(self, *words: str) -> str:
        return subprocess.check_output(self.sysbench_command(*words), text=True)

    def loaded(self, threads: int, *words: str) -> ContextManager["subprocess.Popen[str]"]:
        """Under a load that lasts as long as the context."""
        return serving(["stdbuf", "-oL", *self.sysbench_command(f"--threads={threads}", "--time=0", *words, "run")],
                       "Threads started")

    def load(self, threads: int, transactions: int) -> str:
        return self.sysbench(f"--threads={threads}", f"--events={transactions}", "--time=0", "--rand-type=uniform",
                             "run")

    def plant_leak(self) -> None:
        """From now on each row that sysbench inserts loses 256 bytes."""
        subprocess.run(["gcc", "-O2", "-g", "-shared", "-fPIC", str(SOURCES / "leaky_function.c"), "-o",
                        str(self.folder / "leaky.so")], check=True)
        self.query("create function leaky returns integer soname 'leaky.so'")
        for table in range(1, 5):
            self.query(f"create trigger sbtest.leak{table} before insert on sbtest.sbtest{table} "
                       "for each row set @leaked = leaky()")
