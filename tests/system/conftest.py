"""Fixtures of the system tests. To run one file: MEMTRACK_BUILD=build python3 -m pytest tests/system/test_run.py"""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("attaching", "harness", "python_cases", "snapshotting", "verdicts")

from attaching import require_ptrace  # noqa: E402
from harness import IS_TUNED, MEMTRACK, MEMTRACKD, TRACER, Recorder, program  # noqa: E402
from skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401

AUTOMAKE_SKIP = 77
MARKERS = {
    "conda": "needs the environments of scripts/check-conda, and is collected only there",
    "ptrace": "needs the right to use ptrace",
    "root": "acts as two users, which only root can",
    "slow": "takes seconds, so scripts/check runs it on the main build only",
    "tuned": "needs a build with the fast unwinder, patches and ptrace",
    "unprivileged": "scripts/check, when root runs it, runs this again as an ordinary user",
}


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    # Under nohup or in the background some signals are ignored. Children inherit that, but not a handler.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    if "MEMTRACK_CONDA" not in os.environ:
        items[:] = [item for item in items if not item.get_closest_marker("conda")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("tuned") and not IS_TUNED:
        pytest.skip("not applicable: this build lacks the fast unwinder, patches or ptrace")
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("not applicable: only root can act as two users")
    if item.get_closest_marker("ptrace"):
        require_ptrace()


@pytest.fixture(autouse=True)
def isolation(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, unaffected by the user's settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("COLUMNS", "NO_COLOR", "MEMTRACK_LIBRARY", "MEMTRACK_WRAPPERS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=["shared", "stream"])
def transport(request):
    return request.param


@pytest.fixture
def record(tmp_path, transport):
    """A test that uses this runs once for each transport."""
    return Recorder(tmp_path, transport)


@pytest.fixture
def record_once(tmp_path):
    return Recorder(tmp_path)


@pytest.fixture
def public():
    """A folder that every user can write, with copies of our programs and of the puppet."""
    with tempfile.TemporaryDirectory(prefix="memtrack-test.") as folder:
        os.chmod(folder, 0o1777)
        for path in (MEMTRACK, MEMTRACKD, TRACER, program("puppet")):
            os.chmod(shutil.copy(path, folder), 0o755)
        yield Path(folder)


def pytest_sessionfinish(session):
    """Under Automake, a file with a skipped test counts as skipped, and the reason goes to make's own output."""
    console = os.environ.get("MEMTRACK_CONSOLE_DESCRIPTOR")
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if console and skipped and session.exitstatus == pytest.ExitCode.OK:
        for report in skipped:
            os.write(int(console), f"{report.nodeid}: {report.longrepr[-1]}\n".encode())
        session.exitstatus = AUTOMAKE_SKIP


def pytest_terminal_summary(terminalreporter):
    """scripts/check adds up the cases of all runs from the file that MEMTRACK_TEST_COUNTS names."""
    passed, failed, errors, skipped = (len(terminalreporter.stats.get(outcome, ()))
                                       for outcome in ("passed", "failed", "error", "skipped"))
    with open(os.environ.get("MEMTRACK_TEST_COUNTS", os.devnull), "a") as tally:
        print(passed, failed + errors, skipped, file=tally)
