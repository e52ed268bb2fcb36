"""A recording that memtrack 0.1.0 made is read whole. tests/recordings has it, its programs, and how it was made.

The figures are those of job.c and job.py where the programs fix them, and otherwise those that 0.1.0 reported."""

import base64
import collections
import gzip
import json
import re
import urllib.parse
import urllib.request
import zlib
from pathlib import Path

import pytest
from attaching import Server
from browsing import viewing
from harness import BUILD, MEMTRACK, SOURCE, TIMEOUT_SECONDS, Recording, output_of, program, run, tool
from test_top import Terminal

SECRET = b"hunter2"
JOB = "./job --password=*** --max-tokens 512"
SCRIPT = "python3 -SB job.py --api-key ***"
COMMANDS = [f"sh -c RANK=0 {JOB}; RANK=1 {SCRIPT}", JOB, JOB, SCRIPT]
JOB_PID = 20
PYTHON_PID = 25
CACHE_BYTES = 40 << 16
JOB_PEAK = 2_622_776


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((SOURCE / "tests/recordings/release-0.1.0.db.gz").read_bytes()))
    assert SECRET in path.read_bytes()
    return Recording(path)


@pytest.fixture(params=["itself", "merged"])
def recording(request, old):
    if request.param == "itself":
        return old
    output_of(MEMTRACK, "merge", "-o", "merged.db", old.path)
    assert SECRET not in Path("merged.db").read_bytes()
    return Recording("merged.db")


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_summary(recording):
    report = recording.report("summary")
    assert report["complete"] and not report["estimated"]
    assert [row["command"] for row in report["rows"]] == COMMANDS
    assert columns(report["rows"], "pid", "host", "rank", "origin", "exit_code", "allocs", "peak_bytes") == [
        (14, "node1", None, "exec", 0, 23, 4256),
        (20, "node1", 0, "exec", 0, 1052, 2622776),
        (23, "node1", 0, "fork", 3, 1000, 48),
        (25, "node1", 1, "exec", 0, 1018, 6764508)]
    assert columns(report["rows"][1]["heaps"], "heap", "live_blocks", "live_bytes") == [
        ("malloc", 51, CACHE_BYTES + 1000 + 288), ("mmap", 1, 1 << 20), ("tiles", 7, 7 * 512)]


def test_hotspots_and_peak(recording):
    assert columns(recording.rows("hotspots", "--pid", JOB_PID, "--heap", "malloc", "--module", "job"),
                   "function", "line", "allocs", "bytes") == [
        ("use_scratch", 26, 1000, 48000), ("fill_cache", 40, 40, CACHE_BYTES), ("lose_blocks", 19, 10, 1000),
        ("misuse_heap", 47, 1, 48)]
    assert columns(recording.rows("peak", "--by", "python", "--pid", PYTHON_PID)[:1],
                   "function", "file", "line", "blocks", "bytes") == [("load_batch", "/srv/job.py", 5, 2, 6_000_002)]


def test_leaks_and_what_holds_them(recording):
    rows = recording.rows("leaks", "--by", "site", "--why")
    assert columns(rows[:3], "kind", "heap", "function", "blocks", "bytes") == [
        ("growing", "malloc", "fill_cache", 40, CACHE_BYTES), ("lost", "tiles", "take_tiles", 7, 3584),
        ("lost", "malloc", "lose_blocks", 10, 1000)]
    assert rows[0]["why"]["global"] == "entries"
    assert run(MEMTRACK, "leaks", recording.path, "--fail-on-leak").returncode == 1


def test_growth_and_a_difference_between_marks(recording):
    assert columns(recording.rows("growth")[:1], "trend", "function", "bytes") == [
        ("growing", "fill_cache", CACHE_BYTES)]
    assert columns(recording.rows("diff", "--from", "warm", "--to", "filled"), "function", "blocks_delta",
                   "bytes_delta") == [("fill_cache", 40, CACHE_BYTES)]


def test_errors(recording):
    rows = recording.rows("errors")
    assert [(row["kind"], row["stack"][0]["line"], row["allocated_at"][0]["line"]) for row in rows] == [
        ("overflow", 50, 47), ("double_free", 51, 47)]


def test_rss_modules_and_doctor(recording):
    assert set(columns(recording.rows("rss"), "pid", "rss_bytes")) == {
        (14, 2379776), (20, 4268032), (23, 1851392), (25, 15736832)}
    assert columns(recording.rows("modules", "--pid", JOB_PID)[:2], "module", "allocs", "mmap_bytes") == [
        ("job", 1051, 1 << 20), ("ld-linux-x86-64.so.2", 1, 0)]
    assert "job maps 1.0 MiB of anonymous memory" in output_of(MEMTRACK, "doctor", recording.path)


def test_sql(recording):
    assert recording.table("SELECT command FROM processes") == [(command,) for command in COMMANDS]
    assert recording.table("SELECT heap, count(*), sum(size), count(freed_ms) FROM allocations GROUP BY 1") == [
        ("malloc", 3093, 9913952, 3006), ("mmap", 3, 2113536, 1), ("tiles", 8, 4096, 1)]
    assert recording.value("SELECT count(*) FROM live_blocks") == 96
    assert recording.table("SELECT count(*), sum(python) FROM stack_frames") == [(14863, 2321)]
    assert output_of(tool("sqlite3", "sqlite3"), recording.path, f".load '{BUILD}/memtrack-sqlite'",
                     "SELECT count(*) FROM allocations") == "3104\n"


@pytest.mark.parametrize("report", ["holders", "objects"])
def test_it_has_no_snapshot(recording, report):
    assert recording.rows(report) == []
    assert "memtrack snapshot PID" in output_of(MEMTRACK, report, recording.path)


def test_replay(old):
    played = old.report("replay", "--pid", JOB_PID, "--runs", 1, "--variant", "glibc")["played"]
    assert columns([played], "allocs", "frees", "threads", "peak_bytes") == [(1052, 1001, 2, JOB_PEAK)]


@pytest.mark.parametrize("report", ["summary", "hotspots", "leaks", "growth", "rss", "peak", "modules", "errors"])
def test_text_and_csv_show_no_secret(old, report):
    by_process = ["--by", "process"] * (report in ("hotspots", "leaks", "growth", "peak"))
    forms: list[list[str]] = [[], ["--csv"]]
    for form in forms:
        text = output_of(MEMTRACK, report, old.path, *by_process, *form)
        assert str(JOB_PID) in text and SECRET.decode() not in text


def export(recording, format, *arguments):
    output_of(MEMTRACK, "export", recording.path, "--format", format, "-o", "exported", *arguments)
    contents = Path("exported").read_bytes()
    contents = gzip.decompress(contents) if format == "pprof" else contents
    assert SECRET not in contents
    return contents


def test_folded(old):
    lines = export(old, "folded", "--measure", "calls").decode().splitlines()
    calls: collections.Counter[str] = collections.Counter()
    for line in lines:
        stack, _, count = line.rpartition(" ")
        calls[stack.rpartition(";")[2].split()[0]] += int(count)
    assert (sum(calls.values()), calls["use_scratch"], calls["fill_cache"]) == (3093, 2000, 40)


def test_pprof(old):
    assert JOB.encode() in export(old, "pprof")
    top = output_of(tool("go", "golang-go"), "tool", "pprof", "-symbolize=none", "-top", "-sample_index=alloc_objects",
                    "exported", env={"GOCACHE": Path("cache").resolve()})
    assert "of 3093 total" in top and re.search(r"(?m)^ *2000 .* use_scratch$", top)


def test_speedscope(old):
    profiles = json.loads(export(old, "speedscope"))["profiles"]
    assert sorted(sum(profile["weights"]) for profile in profiles) == [3093, 2622440, 3022706, 9391588, 9913952]


def test_massif(old):
    text = export(old, "massif", "--pid", JOB_PID).decode()
    assert f"cmd: {JOB}\n" in text
    assert max(map(int, re.findall(r"mem_heap_B=(\d+)", text))) == JOB_PEAK


def test_perfetto(old):
    events = json.loads(export(old, "perfetto"))["traceEvents"]
    highest = [event["args"]["bytes"] for event in events
               if (event["pid"], event["name"]) == (JOB_PID, "malloc highest")]
    assert max(highest) == JOB_PEAK
    assert {"warm", "filled"} <= {event["name"] for event in events}


def unpack(text):
    return zlib.decompress(base64.b64decode(text + "==")).decode()


def test_html(old):
    (packed,) = re.findall(rb'<script id="saved"[^>]*>([^<]*)', export(old, "html"))
    saved = "".join(unpack(answer["data"]) for answer in json.loads(unpack(packed.decode())))
    assert JOB in saved and SECRET.decode() not in saved
    assert old.report("leaks")["findings"][0]["summary"] in saved


def test_the_viewers_server(old):
    parts = "overview,verdicts,timeline,histograms,rss,flame,sites,errors,doctor"
    query = urllib.parse.urlencode({"parts": parts, "process": 2, "measure": "calls"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with viewing(old.path) as server:
        with direct.open(server.url.replace("/?", f"/data?{query}&"), timeout=TIMEOUT_SECONDS) as response:
            answers = json.load(response)
    assert [part for part, answer in answers.items() if "error" in answer or "lacks" in answer] == []
    assert [process["command"] for process in answers["overview"]["processes"]] == COMMANDS
    assert answers["overview"]["marks"] == [{"name": "warm", "ms": 46}, {"name": "filled", "ms": 1065}]
    assert answers["verdicts"]["findings"][0]["headline"] == old.report("leaks")["findings"][0]["summary"] + "."
    assert answers["timeline"]["life"] == [20, 1069]
    assert sum(size["blocks"] for size in answers["histograms"]["sizes"]) == 1052
    assert answers["rss"]["sample"]["rss"] == 4268032
    assert "fill_cache" in [label["name"] for label in answers["flame"]["labels"]]
    assert {row["name"]: row["figures"]["calls"] for row in answers["sites"]["rows"]}["use_scratch at job.c:26"] == 1000
    assert [row["kind"] for row in answers["errors"]["rows"]] == ["overflow", "double_free"]


def test_top(old):
    with Terminal(old.path, "--pid", JOB_PID, "--by", "site") as terminal:
        terminal.expect(r"2\.5 MiB.*fill_cache")


def test_serve_adds_to_it(old):
    with Server(path=old.path) as server:
        output_of(*server.prefix(), program("leak"))
        server.stop()
    old.assert_complete()
    assert [row["allocs"] for row in old.rows("summary")[:4]] == [23, 1052, 1000, 1018]
    assert old.counts("leak.c", "leak") == (100, 100)
    assert old.value("SELECT count(*) FROM holders") == 0
