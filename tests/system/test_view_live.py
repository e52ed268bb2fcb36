"""The viewer's page while its recording, its file or its server changes."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from browsing import has_rows, viewing
from harness import MEMTRACKD, Process, output_of, program, wait_until

pytest_plugins = ["view_fixtures"]


def age_of(page):
    """In seconds."""
    ((minutes, seconds),) = re.findall(r"figures from (?:(\d+)m)?(?:(\d+)s)? ago", page.text("#age"))
    return int(minutes or 0) * 60 + int(seconds or 0)


@pytest.fixture(name="waiting")
def start_job(record_once):
    """epochs, which has loaded its data and waits. Its `server` shows it."""
    with record_once.start(program("epochs")) as process:
        wait_until(lambda: has_rows(record_once.path, "heaps WHERE allocs >= 64"))
        with viewing(record_once.path) as server:
            setattr(process, "server", server)
            yield process
        process.finish()


def test_it_follows_a_recording_and_lets_the_daemon_finish(page, record_once):
    with record_once.start(program("epochs")) as process:
        wait_until(lambda: has_rows(record_once.path, "heaps WHERE allocs >= 64"))
        with viewing(record_once.path) as server:
            page.open(server.url, measure="calls")
            assert page.texts("#badges .tag") == ["live"] and age_of(page) >= 1
            wait_until(lambda: "load_data" in page.frames())
            assert "compute" not in page.frames()
            assert process.finish().returncode == 0
            wait_until(lambda: not page.text("#badges"))
            page.settle()
            assert "compute" in page.frames() and "is lost" in page.text(".verdict")
            assert not page.text("#warnings, #age").strip()
            assert len(page.texts("#process option")) == 2


def test_it_goes_on_while_the_command_is_selected(page, waiting):
    page.open(waiting.server.url, measure="calls")
    page.click("#command")
    selected = page.script("return String(getSelection())")
    assert selected.startswith("memtrack hotspots")
    duration = page.text("#file")
    wait_until(lambda: page.text("#file") != duration)
    assert page.texts("#badges .tag") == ["live"] and page.script("return String(getSelection())") == selected


def test_it_says_that_it_waits_while_a_panel_is_selected(page, waiting):
    page.open(waiting.server.url, measure="calls")
    wait_until(lambda: page.script("""getSelection().selectAllChildren(document.querySelector('#flame-total'));
                                      return document.querySelector('#badges').textContent === 'paused'"""))
    assert "held while text is selected" in page.text("#age")
    age = age_of(page)
    assert waiting.finish().returncode == 0
    wait_until(lambda: age_of(page) > age)
    assert "compute" not in page.frames()
    page.script("getSelection().removeAllRanges()")
    wait_until(lambda: "compute" in page.frames() and not page.text("#badges"))


def test_a_stopped_server_is_reported_in_view_and_ends_the_badge(page, waiting):
    with page.width(1280):
        page.open(waiting.server.url)
        page.script("document.querySelector('#flame').scrollIntoView()")
        waiting.server.child.send_signal(signal.SIGINT)
        waiting.server.wait()
        page.click("#measure [data-key=calls]")
        assert page.script("return scrollY") > 0 and page.is_in_view("#failure .notice")
        assert "no longer answers" in page.text("#failure") and not page.text("#badges")
        age = age_of(page)
        wait_until(lambda: age_of(page) > age)


def test_it_moves_to_a_later_process_and_the_address_holds_that(page, record_once):
    with record_once.start("sh", "-c", 'read _; "$0"; true', program("epochs")) as process:
        wait_until(lambda: has_rows(record_once.path, "heaps WHERE allocs"))
        with viewing(record_once.path) as server:
            page.open(server.url)
            page.click("#measure [data-key=calls]")
            assert page.state() == {"process": "1", "heap": "malloc", "measure": "calls"}
            process.send()
            wait_until(lambda: "load_data" in page.frames())
            (shown,) = page.each("#process", "it.value")
            assert shown != "1" and page.state() == {"process": shown, "heap": "malloc", "measure": "calls"}
            assert page.steps() == 1
            page.open(server.url, process=1, measure="calls")
            duration = page.text("#file")
            wait_until(lambda: page.text("#file") != duration)
            assert page.each("#process", "it.value") == ["1"], "a process that was asked for stays"
        process.finish()


def test_a_window_keeps_the_process_that_it_was_chosen_in(page, record_once):
    with record_once.start("sh", "-c", 'read _; "$0"; true', program("epochs")) as process:
        wait_until(lambda: has_rows(record_once.path, "heaps WHERE allocs"))
        with viewing(record_once.path) as server:
            page.open(server.url)
            page.press("#from", "1ms", "ENTER")
            assert process.finish().returncode == 0
            wait_until(lambda: not page.text("#badges"))
            assert len(page.texts("#process option")) > 1 and page.each("#process", "it.value") == ["1"]


def test_a_file_that_is_recorded_again_is_not_mixed_with_the_old(page, job):
    with viewing(shutil.copy(job.path, "run.db")) as server:
        page.open(server.url, process=2, measure="calls", theme="dark", **{"from": "trained"})
        output_of(MEMTRACKD, "run", "--force", "-o", "run.db", "--", program("leak"))
        page.click("#inverted")
        assert page.text("#news") == "run.db was recorded again. This page now shows the new recording."
        assert page.state() == {"theme": "dark"} and not page.texts(".failed")
        assert "epochs" not in page.text("main, #process") and "leak.c" in page.text("#sites")


def test_the_page_says_when_the_file_or_the_server_is_gone(page, job):
    with viewing(shutil.copy(job.path, "copy.db")) as server:
        page.open(server.url)
        Path("copy.db").rename("moved.db")
        page.click("#inverted")
        assert "copy.db" in page.text("#failure")
        Path("moved.db").rename("copy.db")
        wait_until(lambda: not page.text("#failure"))
        server.child.send_signal(signal.SIGINT)
        assert server.wait().returncode == 0
        page.click("#inverted")
        assert "no longer answers" in page.text("#failure")


def test_an_empty_and_abandoned_recording(page):
    with Process(MEMTRACKD, "serve", "-o", "idle.db", "--socket", "socket"):
        wait_until(lambda: has_rows("idle.db", "recording"))
        with viewing("idle.db") as server:
            page.open(server.url)
            assert page.text(".verdict") == "No process has been recorded."
    with viewing("idle.db") as server:
        page.open(server.url)
        wait_until(lambda: page.texts("#badges .tag") == ["incomplete"])
        assert "memtrackd was stopped before it finished" in page.text("#warnings")
