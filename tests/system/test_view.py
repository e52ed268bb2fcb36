"""memtrack view and the page that memtrack export saves, in a real browser."""

import json
import re
import shlex
import signal
import socket
import sys
import urllib.parse
from pathlib import Path

import pytest

from browsing import TRAINING, ask, request, size, viewing
from harness import MEMTRACK, SIGNAL_BASE, Recording, line_of, output_of, plugin, program, run, wait_until

pytest_plugins = ["view_fixtures"]

KEYS_IN_REPORTS = {"leaked": "bytes", "peak": "bytes", "live": "bytes", "allocated": "bytes", "calls": "allocs",
                   "change": "bytes_delta"}
MARKUP = "</script><script>document.title='run'</script><img src=x onerror=alert(1)><!--"


def lost_in(recording, *filters):
    """Asked for, since a stale word may hide a block from the scan."""
    return recording.report("leaks", *filters)["totals"]["lost"]


def verdict_of(recording):
    return recording.report("leaks")["findings"][0]["summary"] + "."


def test_it_opens_on_the_answer(page, url, job):
    page.open(url)
    assert page.text(".verdict") == verdict_of(job)
    assert re.search(rf"log_loss at \S*epochs.c:{line_of('epochs.c', 'leak')}", page.texts(".finding")[0])
    assert page.texts("#measure [aria-pressed=true]") == ["Leaks"]
    frames = page.frames()
    assert frames["log_loss"] == frames["write_log"] + 1 == frames["main"] + 3 and "compute" not in frames
    assert page.texts(".legend li")[1].startswith("epochs1.1 MiB")
    assert "Marks: loaded, trained. Modules loaded: " in page.text("canvas")
    assert "RSS " + size(job.rows("rss", "--pid", job.rows("summary")[0]["pid"])[0]["rss_bytes"]) in page.text("#rss")
    assert "modules inspected" in page.text("#doctor")
    assert "No error was found" in page.text("#errors")
    fetched = page.script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(name.startswith(url.split("?")[0] + "data?") for name in fetched)


@pytest.mark.parametrize("window", [{}, TRAINING, {"to": "loaded"}], ids=["whole", "between marks", "start"])
def test_every_measure_equals_the_command_that_the_page_names(page, url, window):
    page.open(url, **window)
    for measure, key in KEYS_IN_REPORTS.items():
        page.script("document.querySelector(arguments[0]).click()", f"#measure [data-key={measure}]")
        page.settle()
        rows = json.loads(output_of(MEMTRACK, *shlex.split(page.text("#command"))[1:], "--json", "--top", 0))["rows"]
        expected = sorted(row[key] for row in rows if row[key] and (measure != "leaked" or row["kind"] == "lost"))
        sites = ask(url, "sites", measure=measure, **window)
        assert sorted(filter(None, (row["figures"][measure] for row in sites["rows"]))) == expected, measure
        for inverted in ("", "1"):
            _, _, gained, lost = ask(url, "flame", measure=measure, inverted=inverted, **window)["frames"][0]
            assert gained - lost == sum(expected), measure
        total = f"{sum(expected):,}" if measure == "calls" else size(abs(sum(expected)))
        assert total in page.text("#flame-total") if expected else page.text("#flame .empty")


def test_timeline_and_histograms_add_up(url, job):
    summary = job.rows("summary")[0]
    timeline = ask(url, "timeline")
    assert max(map(sum, zip(*(layer["bytes"] for layer in timeline["layers"])))) == summary["peak_bytes"]
    assert max(filter(None, timeline["rss"])) == \
        job.value(f"SELECT max(rss) FROM memory WHERE process_id = 1 AND ms < {timeline['life'][1]}")
    whole, training = ask(url, "histograms"), ask(url, "histograms", **TRAINING)
    for bars in (whole["sizes"], whole["lifetimes"]):
        assert [sum(bar[key] for bar in bars) for key in ("blocks", "bytes")] == [summary["allocs"], summary["bytes"]]
    assert {2 ** power: bar["blocks"] for power, bar in enumerate(training["sizes"]) if bar["blocks"]} == \
        {8: 1, 512: 4000, 1024: 100}
    assert training["lifetimes"][-1] == {"blocks": 100, "bytes": 100_000}
    assert sum(bar["blocks"] for bar in whole["lifetimes"][:2]) == \
        job.value("SELECT count(*) FROM allocations WHERE process_id = 1 AND heap = 'malloc'"
                  " AND freed_ms - allocated_ms < 10")


def test_rss_on_the_timeline_is_always_a_sample(page, url, job):
    samples = job.table("SELECT ms, rss FROM memory WHERE process_id = 1 ORDER BY ms")
    timeline = ask(url, "timeline")
    for ms, end_ms, *shown in zip(timeline["ms"], timeline["ms"][1:], timeline["rss_ms"], timeline["rss"]):
        within = [sample for sample in samples if ms <= sample[0] < end_ms]
        before = [sample for sample in samples if sample[0] < ms]
        assert tuple(shown) in (within or before[-1:] or [(None, None)])
    page.open(url, **TRAINING)
    assert any(re.fullmatch(rf"RSS, sampled at [\d.]+ m?s{size(rss)}", page.text(".legend [data-key=RSS]"))
               for _, rss in samples)


def test_a_series_can_be_hidden_and_the_axis_follows(page, url, job):
    def top():
        return float(page.each(".plot", "it.dataset.top")[0])

    peak = job.rows("summary")[0]["peak_bytes"]
    page.open(url)
    assert top() > job.value("SELECT min(rss) FROM memory WHERE process_id = 1") > 1.1 * peak
    page.click(".legend [data-key=RSS]")
    assert peak <= top() < 1.1 * peak and page.state() == {"hide": "RSS"}
    page.press(".legend [data-key=epochs]", "ENTER")
    assert top() < peak / 10 and page.focus() == "epochs"
    page.click(".legend [data-key=RSS]")
    assert top() > peak and page.texts(".legend [aria-pressed=false] .clipped") == ["epochs"]


def test_the_difference_between_two_marks(page, url):
    page.open(url)
    page.choose("#preset", "loaded → trained")
    page.click("#measure [data-key=change]")
    assert page.state() == {**TRAINING, "measure": "change"}
    assert page.texts("[data-column=change]") == ["−512.0 KiB", "+97.7 KiB"]
    colours = dict(page.each(".graph .frame", "[it.getAttribute('name'), it.style.getPropertyValue('--colour')]"))
    assert "--loss) 100%" in colours["load_data"] and "--gain) 100%" in colours["log_loss"]


def test_narrow_frames_are_pruned_but_searched_and_zoomed_into(page, url):
    page.open(url, measure="calls")
    assert "compute" in page.frames() and "needle" not in page.frames()
    page.press("body", "/", "Needle")
    wait_until(lambda: page.text("#flame mark") == "1 (<1%) matches")
    page.settle()
    page.click(page.frame("write_log"))
    assert list(page.frames(".match")) == ["needle"] and "compute" not in page.frames()
    page.driver.refresh()
    page.settle()
    assert list(page.frames(".match")) == ["needle"] and "train" in page.frames(".caller")
    page.click("#inverted")
    assert [page.frames()[name] for name in ("compute", "log_loss", "write_log")] == [1, 1, 2]


def test_the_table_sorts_groups_and_shows_stacks(page, url):
    page.open(url, measure="peak")
    assert page.texts(".site .name")[0].startswith("load_data at epochs.c:")
    page.click("[data-key='sort calls']")
    assert page.texts("[data-column=calls]")[:3] == ["4,000", "100", "64"]
    page.click(".site button")
    assert page.texts("#sites .stack li code:first-of-type")[:3] == ["compute", "train", "main"]
    page.click("#by [data-key=module]")
    assert (page.texts(".site .name")[0], page.texts("[data-column=calls]")[0]) == ("epochs", "4,165")


def test_the_picker_names_ranks_and_hosts(page, url, job):
    parent, child = (row["pid"] for row in job.rows("summary"))
    page.open(url)
    assert [text.split(" · epochs")[0] for text in page.texts("#process option")] == \
        [f"rank 3 · pid {pid} on {socket.gethostname()}" for pid in (parent, child)]
    page.choose("#process", "forked")
    assert page.text("#flame-total") == size(lost_in(job, "--pid", child)["bytes"]) and "validate" in page.frames()
    page.click(".finding button")
    assert page.text("#flame-total") == size(lost_in(job, "--pid", parent)["bytes"])


def test_each_rank_has_its_own_marks(page, job, record_once):
    other = record_once(program("epochs"), env={"RANK": 4}, compare=False)
    output_of(MEMTRACK, "merge", "-o", "job.db", job.path, other.path)
    process = Recording("job.db").value("SELECT min(id) FROM processes WHERE rank = 4")
    with viewing("job.db") as server:
        page.open(server.url, process=process, measure="calls", **TRAINING)
        assert page.text("#flame-total") == "4,101" and "Marks: loaded, trained." in page.text("canvas")
        assert [text for text in page.texts("#preset option") if "→" in text] == ["loaded → trained"]


@pytest.mark.tuned
def test_python_frames_are_apart_and_markup_stays_text(page, record_once):
    source = f"""if True:
        def hoard(): return [bytearray(1 << 16) for _ in range(200)]
        hoard.__code__ = hoard.__code__.replace(co_name={MARKUP!r}, co_qualname={MARKUP!r}, co_filename='<script>')
        kept = hoard()"""
    path = record_once(sys.executable, "-S", "-c", source, MARKUP, compare=False).path.rename("<script>.db")
    output_of(MEMTRACK, "export", path, "--format", "html", "-o", "saved.html")
    name = f"{MARKUP} at <script>:2"
    with viewing(path) as server:
        for address in (server.url, Path("saved.html").resolve().as_uri()):
            page.open(address, measure="peak")
            assert name in page.texts(".frame.python") and len(page.frames(":not(.python)")) > 1
            page.click(".site button")
            assert MARKUP in page.texts("#sites .stack code")
            page.click("#frames [data-key=python]")
            assert list(page.frames(":not(.python)")) == ["all"] and name in page.frames()
            page.click("#frames [data-key=native]")
            assert not page.frames(".python") and len(page.frames()) > 1
            assert page.driver.title == "<script>.db · memtrack"
            assert not page.texts("img, main script, header script")


def test_heaps_and_marks_with_unprintable_names_can_be_chosen(page, record_once):
    path = record_once(program("odd_names"), compare=False).path
    output_of(MEMTRACK, "export", path, "--format", "html", "-o", "saved.html")
    with viewing(path) as server:
        for address in (server.url, Path("saved.html").resolve().as_uri()):
            page.open(address, measure="calls")
            page.choose("#preset", r"in\x1b\xfe → out\x0a")
            assert page.text("#flame-total") == "7"
            page.choose("#preset", "Whole run")
            page.choose("#heap", r"<img>\x09\xff")
            assert page.text("#flame-total") == "14" and not page.texts(".failed, img")


def test_heap_errors_are_shown_with_their_stacks(page, record_once):
    recording = record_once(program("plugin_host"), "open", plugin("misuse"), "run", env={"MISUSE": "double_free"},
                            status=SIGNAL_BASE + signal.SIGABRT)
    (error,) = recording.rows("errors")
    with viewing(recording.path) as server:
        page.open(server.url)
        assert "1 heap error was found." in page.text("#verdicts") and page.texts("#errors .tag") == ["double free"]
        assert [text.rsplit(":", 1)[1] for text in page.texts("#errors summary")] == \
            [str(error[stack][0]["line"]) for stack in ("stack", "allocated_at", "freed_at")]
        page.press("#from", f"{error['ms'] + 1}ms", "ENTER")
        assert "No error was found in this window." in page.text("#errors")


def test_dropped_history_is_drawn_coarsely_and_named_where_it_matters(page, record_once):
    recording = record_once(program("long_service"), 1200, flags=["--max-size=2M"], compare=False)
    summary = recording.summary()
    with viewing(recording.path) as server:
        page.open(server.url, measure="calls")
        assert page.text("#flame-total") == f"{summary['allocs']:,}"
        assert f"{summary['allocs']:,} blocks" in page.text("#histograms")
        assert "without brief peaks" in page.text("#timeline") and not page.texts(".lacks")
        assert summary["live_bytes"] <= max(ask(server.url, "timeline")["layers"][0]["bytes"]) <= summary["peak_bytes"]
        page.press("#from", "1ms", "ENTER")
        for panel in ("#flame", "#sites", "#histograms"):
            assert "were dropped to keep the file under --max-size" in page.text(f"{panel} .lacks")
        start_ms, until_ms = recording.table("SELECT started_ms, last_ms FROM processes, dropped")[0]
        windows = ({"from": f"{ms}ms", "to": f"{ms + 1}ms"} for ms in range(until_ms - 1, start_ms, -1))
        blank = next(each for each in windows if not ask(server.url, "sites", measure="change", **each)["rows"])
        page.open(server.url, measure="change", **blank)
        assert page.texts("#flame .empty, #sites .empty") == \
            ["The recording no longer has the events that would tell."] * 2


def test_a_wrong_address_says_what_is_wrong(page, url):
    page.open(url, **{"from": "lunch"})
    assert "'lunch' is neither a time like 90s nor a mark" in page.text("#flame .failed")
    page.choose("#preset", "Whole run")
    assert page.frames() and not page.texts(".failed")
    page.open(url, process=99)
    assert "no process number 99" in page.text("#timeline .failed")
    page.open(url, **{"from": "1h"})
    assert "was not running in this window" in page.text("#timeline")
    assert "measure cannot be 'x'; use one of peak" in ask(url, "flame", measure="x")["error"]
    assert "no part called" in ask(url, "x")["error"]


def test_the_saved_page_needs_nothing_else(page, job):
    saved = Path("saved.html").resolve()
    output_of(MEMTRACK, "export", job.path, "--format", "html", "-o", saved)
    page.open(saved.as_uri())
    assert page.text(".verdict") == verdict_of(job) and "modules inspected" in page.text("#doctor")
    page.click("#measure [data-key=allocated]")
    assert page.text("#flame-total") == size(job.rows("summary")[0]["bytes"])
    page.click(page.frame("train"))
    assert "load_data" not in page.frames()
    page.choose("#preset", "loaded → trained")
    assert "4,101 blocks" in page.text("#histograms")
    page.choose("#process", "forked")
    page.choose("#preset", "Whole run")
    assert "validate" in page.frames() and not page.texts(".failed")
    assert page.script("return performance.getEntriesByType('resource').length") == 0
    assert "Apache License" in saved.read_text()
    saved.write_bytes(saved.read_bytes()[:-1000])
    page.open(saved.as_uri())
    assert "damaged or cut short" in page.text("#failure")


def test_the_command_line_filters_and_sets_the_window(page, job):
    Path("known.supp").write_text("leak:log_loss\n")
    with viewing(job.path, "--under", "write_log", "--from", "loaded", "--suppressions", "known.supp") as server:
        page.open(server.url, measure="calls")
        assert page.text("#flame-total") == "101" and page.each("#from", "it.value") == ["loaded"]
        assert "--under write_log --from loaded" in page.text("#command")
        page.click("#measure [data-key=leaked]")
        assert page.text("#command").endswith("--suppressions known.supp") and page.text("#flame .empty")


def test_the_server_needs_the_token_and_a_local_host_and_only_reads(url, job):
    before = job.path.read_bytes()
    base, token = url.split("?token=")
    port = urllib.parse.urlsplit(url).port
    for path in ("", "data"):
        for query in ("", "token=", f"token={token[:-1]}", f"token={token}0", f"token={'0' * len(token)}"):
            assert request(f"{base}{path}?{query}")[0] == 403
        address = f"{base}{path}?token={token}"
        for host, status in {"localhost:9": 200, "[::1]": 200, "example.test": 403, "localhost.example.test": 403,
                             f"127.0.0.1:{port}.example.test": 403}.items():
            assert request(address, headers={"Host": host})[0] == status, host
        assert [request(address, method)[0] for method in ("HEAD", "POST", "PUT", "DELETE")] == [200, 405, 405, 405]
    assert request(f"{base}{job.path.name}?token={token}")[0] == 404
    assert job.path.read_bytes() == before
    listeners = [fields[1] for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
                 if (fields := line.split())[1].endswith(f":{port:04X}") and fields[3] == "0A"]
    assert listeners == [f"0100007F:{port:04X}"]
    with viewing(job.path) as second:
        assert token not in second.url


def test_a_port_or_a_file_that_cannot_be_used(url, job):
    Path("notes.txt").write_text("no recording")
    for arguments, message in [((job.path, "--port", urllib.parse.urlsplit(url).port), "choose another --port"),
                               ((job.path, "--port", 65536), "is not a port"), (("notes.txt",), "notes.txt")]:
        result = run(MEMTRACK, "view", *arguments)
        assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
