"""A plugin of pytest with what the viewer's tests share: one browser, one recording and its server."""

import pytest

from browsing import Page, has_rows, viewing
from harness import Recorder, Recording, program, wait_until


@pytest.fixture(scope="session", name="browser")
def start_browser():
    page = Page()
    yield page
    page.driver.quit()


@pytest.fixture(name="page")
def use_browser(browser):
    yield browser
    browser.driver.get("about:blank")
    assert [line for line in browser.complaints() if "Failed to load resource" not in line] == []


@pytest.fixture(scope="session", name="job")
def record_job(tmp_path_factory):
    recorder = Recorder(tmp_path_factory.mktemp("job"))
    with recorder.start(program("epochs"), env={"RANK": 3}) as process:
        wait_until(lambda: has_rows(recorder.path, "memory"))
        assert process.finish().returncode == 0
    return Recording(recorder.path)


@pytest.fixture(scope="session", name="url")
def serve_job(job):
    with viewing(job.path) as server:
        yield server.url
