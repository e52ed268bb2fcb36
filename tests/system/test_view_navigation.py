"""Finding one's way in the viewer: the address, Back, the keyboard, narrow windows, and a saved page's choices."""

import re
from pathlib import Path

import pytest

from browsing import TRAINING, viewing
from harness import MEMTRACK, output_of, wait_until

pytest_plugins = ["view_fixtures"]

GAP_MS = 30  # in epochs.c


def type_search(page, text, *keys):
    page.press("#search", *keys)
    wait_until(lambda: page.state().get("search", "") == text)
    page.settle()


def window_of(page):
    return [round(float(page.state()[end][:-1]) * 1000) for end in ("from", "to")]


def test_everything_follows_a_drag_and_back_undoes_it(page, url, job):
    (_, loaded), (_, trained) = job.table("SELECT name, ms FROM marks ORDER BY ms")
    page.open(url, measure="calls", **TRAINING)
    before = page.state()
    page.drag(".u-over", 5 / (trained - loaded), 20 / (trained - loaded))
    assert loaded <= float(page.state()["from"][:-1]) * 1000 < float(page.state()["to"][:-1]) * 1000 < loaded + GAP_MS
    for panel in ("#flame", "#sites", "#histograms"):
        assert page.text(f"{panel} .empty") == "Nothing was allocated in this window."
    page.driver.back()
    wait_until(lambda: page.text("#flame-total") == "4,101")
    assert page.state() == before and "4,101 blocks" in page.text("#histograms")
    page.each(".u-over", "it.dispatchEvent(new MouseEvent('dblclick'))")
    wait_until(lambda: page.state() == {"measure": "calls"})


def test_the_keyboard_is_enough(page, url):
    page.open(url)
    page.press("#from", "loaded", "ENTER")
    assert page.state() == {"from": "loaded"}
    page.press("#timeline .content", "+")
    assert page.state().keys() == {"from", "to"}
    page.press("#timeline .content", "ESCAPE")
    page.press("#measure [data-key=calls]", "ENTER")
    assert page.script("return document.activeElement.dataset.key") == "calls"
    page.press(".graph", *["DOWN"] * (page.frames()["train"] + 1), "RIGHT")
    assert "write_log" in page.text(".details")
    page.press(".graph", "ENTER")
    assert "needle" in page.frames() and page.script("return document.activeElement.className") == "graph"
    page.press(".graph", "ESCAPE")
    assert page.state() == {"measure": "calls"}


def test_the_theme_follows_the_system_until_it_is_chosen(page, url):
    def is_dark():
        return max(map(int, re.findall(r"\d+", page.each("#flame", "getComputedStyle(it).backgroundColor")[0]))) < 128

    page.open(url)
    for scheme in ("light", "dark"):
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        wait_until(lambda: is_dark() == (scheme == "dark"))
    page.click("#theme")
    assert not is_dark() and page.state() == {"theme": "light"}


def test_a_search_is_one_step_and_back_clears_its_box(page, url):
    page.open(url, measure="calls")
    type_search(page, "nee", "nee")
    type_search(page, "needle", "dle")
    assert page.steps() == 1 and page.text("#flame mark") == "1 (<1%) matches"
    page.back()
    assert page.state() == {"measure": "calls"} and page.each("#search", "it.value") == [""]
    assert page.focus() == "search" and not page.text("#flame mark")


def test_back_clears_a_time_that_was_typed(page, url):
    page.open(url)
    page.press("#from", "loaded", "ENTER")
    page.back()
    assert page.each("#from", "it.value") == [""] and page.focus() == "from"


def test_back_leaves_the_theme_alone(page, url):
    page.open(url, theme="light")
    page.click("#inverted")
    page.click("#theme")
    assert page.steps() == 1
    page.back()
    assert page.state() == {"theme": "dark"} and page.each("html", "it.dataset.theme") == ["dark"]
    page.script("location.hash = 'theme=light'")
    wait_until(lambda: page.each("html", "it.dataset.theme") == ["light"])


def test_a_choice_that_changes_nothing_is_no_step(page, url):
    page.open(url, measure="peak")
    for same in ("#measure [data-key=peak]", "#by [data-key=site]", "[data-key='sort peak']", page.frame("all")):
        page.click(same)
    page.press("#timeline .content", "ESCAPE", "-", "LEFT")
    page.press(".graph", "ESCAPE")
    page.each("#process, #heap", "it.dispatchEvent(new Event('change'))")
    assert page.steps() == 0
    page.click(".finding button")
    page.click(".finding button")
    assert page.steps() == 1


def test_the_focus_follows_a_finding_and_zooming_out(page, url):
    with page.width(1280):
        page.open(url, measure="calls", **{"from": "1h"})
        page.press(".finding button", "ENTER")
        assert page.focus() == "graph" and page.is_in_view(".graph")
        page.click(page.frame("write_log"))
        page.press("[data-key=out]", "ENTER")
        assert page.focus() == "graph" and "focus" not in page.state()


def test_keys_that_come_faster_than_the_answers_all_count(page, url):
    page.open(url, **TRAINING)
    page.press("#timeline .content", "+")
    start, end = window_of(page)
    page.back()
    page.each("#timeline .content", "[1, 2, 3].map(() => it.dispatchEvent(new KeyboardEvent('keydown', {key: '+'})))")
    page.settle()
    zoomed = window_of(page)
    assert page.steps() == 3 and abs(zoomed[1] - zoomed[0] - (end - start) / 4) <= 3  # each rounds outwards


def test_a_search_is_trimmed(page, url):
    page.open(url, measure="calls", search=" needle ")
    assert page.text("#flame mark") == "1 (<1%) matches"
    page.open(url, measure="calls")
    type_search(page, "write_log", " write_log ")
    assert list(page.frames(".match")) == ["write_log"] and page.each("#search", "it.value") == [" write_log "]


def test_a_window_of_no_length_says_so(page, url):
    page.open(url, **{"from": "loaded", "to": "loaded"})
    assert page.text("#timeline .empty") == "This window has no length: it ends where it begins."


@pytest.mark.parametrize("width", [900, 1100, 1280, 1600])
def test_names_keep_their_room(page, url, width):
    with page.width(width):
        page.open(url, measure="peak")
        page.click(".site button")
        assert min(page.each(".site .names", "it.clientWidth")) >= 300
        assert not any(page.each(".name, .stack .place, #sites .content, html", "it.scrollWidth > it.clientWidth"))
        assert page.is_in_view(".site [data-column=peak]")
        page.open(url, measure="peak", sort="short_lived")
        page.actions(".site")
        assert page.is_in_view(".site [data-column=short_lived]")


def test_a_saved_page_keeps_its_window_and_its_choices(page, job):
    def choices():
        return page.texts("#preset option:enabled, #by button:enabled, #measure button:enabled")

    output_of(MEMTRACK, "export", job.path, "--format", "html", "-o", "saved.html", "--from", "loaded", "--to", "1h")
    page.open(Path("saved.html").resolve().as_uri(), measure="calls")
    before, total = choices(), page.text("#flame-total")
    assert {"Whole run", "As given: loaded → 1h", "loaded → trained", "Module"} <= set(before)
    page.click(".finding button")
    assert choices() == before and page.each("#preset :checked", "it.text") == ["Whole run"]
    page.click("#measure [data-key=calls]")
    assert page.text("#flame-total") != total
    page.choose("#preset", "As given")
    assert choices() == before and page.text("#flame-total") == total
    page.choose("#preset", "loaded → trained")
    assert choices() == before


def test_the_window_of_the_command_line_can_be_chosen_again(page, job):
    with viewing(job.path, "--from", "loaded") as server:
        page.open(server.url)
        page.choose("#preset", "Whole run")
        assert page.each("#from", "it.value") == [""]
        page.choose("#preset", "As given: loaded → end")
        assert page.each("#from", "it.value") == ["loaded"]
