import os
import signal

import pytest

from harness import MODES

# No test may reach the servers, or use the cache, of whoever runs it.
for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
    del os.environ[name]

# nohup and a shell's & leave these ignored, which every program under test would inherit. A handler is not inherited.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_root") and os.getuid() != 0:
        pytest.skip("only root can set it up")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skipped test is a failure in CI: {report.longrepr}"
