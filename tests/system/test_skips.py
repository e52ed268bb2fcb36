"""With CI=true, a test that skips for want of a package or a tool fails the run."""

import sys
from pathlib import Path

import pytest
from harness import SOURCE, run

IN_TESTS = """
import pytest
from harness import tool

@pytest.fixture
def absent_tool():
    return tool("no-such-tool", "no-such-package")

def test_body(): tool("no-such-tool", "no-such-package")
def test_fixture(absent_tool): pass
def test_import(): pytest.importorskip("no_such_module")

@pytest.mark.skipif(True, reason="a library is missing")
def test_marker(): pass
"""
WHOLE_FILE = "import pytest\npytest.importorskip('no_such_module')\n"
EXCUSED = """
import pytest

def test_body(): pytest.skip("not applicable: this kernel is too old")
def test_passes(): pass

@pytest.mark.skipif(True, reason="not applicable: another processor")
def test_marker(): pass
"""


def run_pytest(source, ci):
    """Runs the source as one more file of the system tests, with their conftest.py."""
    Path("test_sample.py").write_text(source)
    environment = {"CI": ci, "PYTHONPATH": SOURCE / "tests/system", "PYTEST_ADDOPTS": "",
                   "MEMTRACK_TEST_COUNTS": "tally", "MEMTRACK_CONSOLE_DESCRIPTOR": ""}
    result = run(sys.executable, "-B", "-m", "pytest", "-p", "conftest", "-p", "no:cacheprovider", "test_sample.py",
                 env=environment)
    return result, Path("tally").read_text().split()


@pytest.mark.parametrize("source, count, reason", [(IN_TESTS, "4", "apt-get install no-such-package"),
                                                   (WHOLE_FILE, "1", "no_such_module")], ids=["tests", "file"])
def test_a_skip_for_want_of_a_package_fails_in_ci(source, count, reason):
    result, tally = run_pytest(source, ci="true")
    assert result.returncode != 0 and tally == ["0", count, "0"]
    assert reason in result.stdout


@pytest.mark.parametrize("source, ci, expected", [(IN_TESTS, "", ["0", "0", "4"]), (EXCUSED, "true", ["1", "0", "2"])],
                         ids=["outside CI", "excused"])
def test_other_skips_stay_skips(source, ci, expected):
    result, tally = run_pytest(source, ci)
    assert result.returncode == 0 and tally == expected
