"""A pytest plugin: with CI=true, a test that skips has failed, since CI is meant to install all that the tests need.

A skip for what no package can give, such as a feature of the kernel or the rights of root, stays a skip if its reason
begins with "not applicable: ".
"""

import os

import pytest

EXCUSE = "not applicable: "


def fail_unless_excused(report):
    if os.environ.get("CI") != "true" or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[-1].removeprefix("Skipped: ")
    if not reason.startswith(EXCUSE):
        report.outcome = "failed"
        report.longrepr = (f"With CI=true this test may not skip: {reason}\n"
                           f"Install what it lacks. If no package can give that, begin the reason with '{EXCUSE}'.")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    outcome = yield
    fail_unless_excused(outcome.get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """A whole file can be skipped while it is imported."""
    outcome = yield
    fail_unless_excused(outcome.get_result())
