"""A debuginfod server on the loopback interface, and the environment of its client."""
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

from harness import TIMEOUT, build


@contextmanager
def debuginfod(folder, wanted):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    environment = {**os.environ, "LD_PRELOAD": str(build("loopback.c", "-shared", "-fPIC"))}
    with subprocess.Popen(["debuginfod", "--database=:memory:", f"--port={port}", "-F", folder], env=environment,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + TIMEOUT
            while True:
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/buildid/{wanted}/debuginfo", timeout=5):
                    break
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield port
        finally:
            server.kill()


def client(tmp_path, port, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1", **more}
