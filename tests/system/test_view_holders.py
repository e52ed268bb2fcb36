"""The viewer's panels of holders and of objects by type."""

import json
from pathlib import Path

import pytest

from browsing import size, viewing
from harness import MEMTRACK, output_of, wait_until
from snapshotting import Snapshot, Target

pytest_plugins = ["view_fixtures"]
pytestmark = pytest.mark.ptrace

PIDS = "SELECT pid FROM processes"
MARKUP = "<img src=x onerror=alert(1)>"
PROGRAM = f"""
    import gc
    gc.disable()
    Marked = type({MARKUP!r}, (), {{}})
    class Shelf: pass
    SHELF = Shelf()
    SHELF.left = [bytes(9000) for _ in range(1000)]
    SHELF.right = [bytes(8000) for _ in range(1000)]
    FIRST = [bytes(6000) for _ in range(1000)]
    SECOND = FIRST[:]
    MARKED = [Marked() for _ in range(50_000)]
    for _ in range(1000):
        cycle = [bytes(3000)]
        cycle.append(cycle)
    del cycle
    KINDS = [type(f"Kind{{number}}", (), {{}})() for number in range(2000)]
    ready()
    LATER = [bytes(20_000) for _ in range(1000)]
    del MARKED"""


@pytest.fixture(scope="module", name="files")
def take_snapshots(tmp_path_factory):
    """Two snapshots of one process that was never recorded."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("holders"))
        with Target.python(PROGRAM) as target:
            first = target.snapshot("--stop")
            target.step()
            return first, target.snapshot("--stop")


def outermost(page, part):
    return page.texts(f"#holders .content > .level > ul > li > .holder {part}")


def opener(page, text):
    """The selector of the first holder's button that has this text in it."""
    keys = [key for key, label in page.each(".opener", "[it.dataset.key, it.textContent]") if text in label]
    assert keys, page.texts(".opener")
    return "[data-key={}]".format(json.dumps(keys[0]).replace("\\n", "\\a "))


def focused(page):
    return page.script("return document.activeElement.textContent")


def test_a_snapshot_opens_on_its_holders_and_is_saved_with_them(page, files):
    snapshot = files[0]
    rows = snapshot.holders()[:10]
    output_of(MEMTRACK, "export", snapshot.path, "--format", "html", "-o", "saved.html")
    with viewing(snapshot.path) as server:
        for address in (server.url, Path("saved.html").resolve().as_uri()):
            page.open(address)
            assert list(filter(None, page.each("section", "it.offsetParent && it.id"))) == ["holders", "objects", "rss"]
            assert not page.text(".failed, #warnings, #failure").strip()
            assert outermost(page, ".strong") == [size(row["retained_bytes"]) for row in rows]
            assert all(label.startswith(row["path"]) for label, row in zip(outermost(page, ".name"), rows))
            assert {"garbage", "shared"} <= set(outermost(page, ".tag"))
            assert f"of the {size(snapshot.totals()['anonymous_bytes'])} of anonymous RSS" in page.text(".coverage")
            page.click(opener(page, "__main__.SECOND"))
            assert sorted(page.texts(".sharers li")) == ["__main__.FIRST", "__main__.SECOND"]
            assert f"50,000 {MARKUP}" in page.text("#holders .what") and MARKUP in page.texts("#objects code")
            assert not page.texts("img")
        with page.width(380):
            assert page.script("return document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_long_lists_grow_on_demand(page, files):
    types = files[0].rows("objects", "--top", 0)
    with viewing(files[0].path) as server:
        page.open(server.url)
        assert page.texts("#objects td.strong") == [size(row["bytes"]) for row in types[:10]]
        assert len(types) > 2000 and f"The first 10 of {len(types):,} rows" in page.text("#objects")
        for _ in range(4):
            page.press("#objects .link", "ENTER")
        assert len(page.texts("#objects tbody tr")) == len(types) and focused(page) == "Show fewer"


def test_the_keyboard_opens_holders_level_by_level(page, files):
    with viewing(files[0].path) as server:
        page.open(server.url)
        assert not page.texts(".level .level")
        page.press(opener(page, "__main__.SHELF.left"), "ARROW_RIGHT", "ARROW_RIGHT")
        assert [focused(page)] == page.texts(".level .level .opener") == ["__main__.SHELF.left[...] (bytes)"]
        page.press(":focus", "ENTER")
        assert "1,000 bytes" in page.text(".level .level .contents")
        page.press(":focus", "ARROW_DOWN")
        assert focused(page) == "__main__.SHELF.right (list)"
        page.press(":focus", "ARROW_UP", "ARROW_LEFT", "ARROW_LEFT", "ARROW_LEFT")
        assert focused(page) == "__main__.SHELF.left (list)" and not page.texts(".level .level")


def test_merged_snapshots_can_be_compared(page, files):
    output_of(MEMTRACK, "merge", files[0].path, files[1].path, "-o", "both.db")
    with viewing("both.db") as server:
        page.open(server.url)
        assert outermost(page, ".name")[0] == "__main__.LATER (list)"
        page.choose("#earlier", "on request")
        grown, gone = Snapshot(Path("both.db")).holders("--from", page.state()["from"])[:2]
        assert [grown["path"], gone["path"]] == ["__main__.LATER", "__main__.MARKED"]
        assert outermost(page, ".name")[:2] == ["__main__.LATER (list)", "__main__.MARKED (list)"]
        assert outermost(page, ".strong")[0] == f"+{size(grown['retained_bytes'])}"
        assert outermost(page, ".strong")[1].startswith("−") and "−50,000" in page.texts("#objects td")
        page.choose("#later", page.texts("#later option")[0])
        assert "__main__.MARKED (list)" in outermost(page, ".name") and "LATER" not in page.text("#holders")


@pytest.mark.tuned
def test_it_follows_the_snapshots_of_a_running_recording(page, record_once):
    code = """
        def load(): return [bytes(5000) for _ in range(1000)]
        KEPT = load()
        ready()
        LATER = [bytes(20_000) for _ in range(1000)]"""
    with Target.python(code, prefix=record_once.prefix("--no-snapshots")) as target:
        pid = wait_until(lambda: Snapshot(record_once.path).table(PIDS))[0][0]
        with viewing(record_once.path) as server:
            page.open(server.url)
            assert f"run memtrack snapshot {pid} while" in page.text("#holders .content")
            assert page.each("#objects", "it.hidden") == [True]
            output_of(MEMTRACK, "snapshot", pid)
            wait_until(lambda: "__main__.KEPT (list)" in outermost(page, ".name"))
            page.press(opener(page, "__main__.KEPT"), "ENTER")
            assert "load" in page.texts("#holders .stack code")
            target.step()
            output_of(MEMTRACK, "snapshot", pid)
            wait_until(lambda: outermost(page, ".name")[0] == "__main__.LATER (list)")
            assert page.texts(".opener[aria-expanded=true]") == [focused(page)] == ["__main__.KEPT (list)"]
            assert target.finish().returncode == 0
            wait_until(lambda: not page.text("#badges"))
            page.settle()
            page.choose("#earlier", "on request")
            assert outermost(page, ".what")[0].startswith("+1,000 bytes") and "KEPT" not in page.text("#holders")
            assert page.texts("#holders .remark code")[0].endswith(".py:6")
            page.click("#holders .remark button")
            assert page.state()["measure"] == "change" and page.frames(".match")


@pytest.mark.tuned
def test_a_finding_leads_to_its_holder(page, record_once):
    code = """
        import time
        KEPT = []
        for _ in range(400):
            KEPT.append(bytes([1]) * 100_000)
            time.sleep(0.003)"""
    with Target.python(code, prefix=record_once.prefix("--no-snapshots")) as target:
        output_of(MEMTRACK, "snapshot", wait_until(lambda: Snapshot(record_once.path).table(PIDS))[0][0])
        assert target.finish().returncode == 0
    with viewing(record_once.path) as server:
        page.open(server.url)
        assert page.text(".finding dd button").startswith("__main__.KEPT (list)")
        page.click(".finding dd button")
        assert page.focus() == "holders" and "to" not in page.state()
        assert outermost(page, ".name")[0] == "__main__.KEPT (list)"
