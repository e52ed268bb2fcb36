"""Fixtures of the system tests. To run one file: MEMTRACK_BUILD=build python3 -m pytest tests/system/test_run.py"""

import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import Recorder  # noqa: E402

AUTOMAKE_SKIP = 77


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


def pytest_sessionfinish(session):
    """Under Automake, a file with a skipped test counts as skipped, and the reason goes to make's own output."""
    console = os.environ.get("MEMTRACK_CONSOLE_DESCRIPTOR")
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if console and skipped and session.exitstatus == pytest.ExitCode.OK:
        for report in skipped:
            os.write(int(console), f"{report.nodeid}: {report.longrepr[-1]}\n".encode())
        session.exitstatus = AUTOMAKE_SKIP
