"""A file that stays under --max-size: what stays exact, and what says that it is not."""

import contextlib
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest
from attaching import assert_one_line
from harness import (BUILD, LEAKS, MEMTRACK, MEMTRACKD, MIB, POLL_SECONDS, Process, Recorder, Recording, line_of,
                     output_of, program, run, tool, wait_until)

CAP = 2 * MIB
ROUNDS = 1200
CALLS_PER_ROUND = 1000
SLOTS = 512
ENTRY = 1000
PAGE = 1 << 16
DROPPED = "were dropped to keep the file under --max-size"


def size_of(path):
    """The file may shrink just before its log grows, so it counts with the lesser of its sizes around the log's."""
    sizes = [0] * 4
    for index, suffix in enumerate(("", "-wal", "-shm", "")):
        with contextlib.suppress(FileNotFoundError):
            sizes[index] = Path(f"{path}{suffix}").stat().st_size
    return sizes[1] + sizes[2] + min(sizes[0], sizes[3])


@contextlib.contextmanager
def staying_under(cap, path):
    sizes = []
    done = threading.Event()

    def watch():
        while not done.wait(POLL_SECONDS / 2):
            sizes.append(size_of(path))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert max([*sizes, size_of(path)]) <= cap


def row_at(rows, marker):
    (row,) = (row for row in rows if (row["file"] or "").endswith("long_service.c")
              and row["line"] == line_of("long_service.c", marker))
    return row


def assert_exact(recording, output):
    rounds, steps = map(int, output.split()[-2:])
    expected = {"scratch": (rounds * CALLS_PER_ROUND, 0), "lost": (steps, steps), "cache": (steps, steps),
                "early": (LEAKS, LEAKS // 2), "table": (steps, 1)}
    assert {marker: recording.counts("long_service.c", marker) for marker in expected} == expected
    assert row_at(recording.rows("peak"), "peak")["bytes"] == 200 * MIB
    lost = row_at([row for row in recording.rows("leaks") if row["kind"] == "lost"], "lost")
    assert steps - 1 <= lost["blocks"] <= steps, "only the last may still be in a register"
    recording.assert_complete()


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    recorder = Recorder(tmp_path_factory.mktemp("capped"))
    with staying_under(CAP, recorder.folder / "run1.db"):
        recording = recorder(program("long_service"), ROUNDS, flags=["--max-size", "2 MiB"], compare=False)
    assert recording.value("SELECT dropped.events > processes.events / 2 FROM dropped, processes")
    return recording


def test_totals_peak_and_leaks_stay_exact(capped):
    assert_exact(capped, capped.result.stdout)
    assert not capped.warnings()


def test_trends_need_no_events(capped):
    report = capped.report("growth", "--top", 0)
    trends = {"lost": "growing", "cache": "growing", "table": "growing", "pool": "plateau", "early": "flat"}
    assert {marker: row_at(report["rows"], marker)["trend"] for marker in trends} == trends
    assert row_at(report["rows"], "scratch")["trend"] != "growing"
    assert row_at(report["rows"], "cache")["bytes_per_second"] == pytest.approx(ENTRY * 200, rel=0.3)
    assert report["complete"] and not report["warnings"]
    assert row_at([row for row in capped.rows("leaks") if row["kind"] == "growing"], "cache")["blocks"] > 200


def test_default_reports_read_no_events(capped, tmp_path):
    gutted = Recording(shutil.copy(capped.path, tmp_path))
    with contextlib.closing(sqlite3.connect(gutted.path)) as database:
        database.executescript("UPDATE event_chunks SET data = x'00'; UPDATE survivor_chunks SET data = x'00'")
    for name in ("summary", "leaks", "growth", "hotspots", "peak", "modules", "rss"):
        assert gutted.rows(name) == capped.rows(name)
    assert "damaged" in run(MEMTRACK, "hotspots", gutted.path, "--from", "last").stderr


def test_every_live_block_is_still_listed(capped):
    report = capped.report("sql", "SELECT heap, count(*) AS blocks, sum(size) AS bytes FROM live_blocks GROUP BY 1")
    assert report["rows"] == capped.sql("SELECT heap, live_blocks AS blocks, live_bytes AS bytes FROM heaps"
                                        " WHERE live_blocks ORDER BY 1")
    assert report["complete"] and not report["warnings"]
    mapping = capped.site("long_service.c", "mapping")["stack_id"]
    assert capped.table("SELECT live.address - whole.address, live.size, whole.size FROM live_blocks AS live JOIN"
                        f" allocations AS whole USING (stack_id) WHERE stack_id = {mapping}") == [
        (2 * PAGE, 2 * PAGE, 4 * PAGE)]


def test_a_window_on_what_is_kept_is_exact(capped):
    report = capped.report("diff", "--from", "last", "--top", 0)
    assert report["complete"] and not report["warnings"]
    assert row_at(report["rows"], "last")["allocs_delta"] == LEAKS
    assert row_at(report["rows"], "early")["blocks_delta"] == -LEAKS // 2


def test_what_a_dropped_window_left_live_is_exact(capped):
    report = capped.report("leaks", "--all", "--top", 0, "--to", "last")
    assert report["complete"] and row_at(report["rows"], "early")["blocks"] == LEAKS // 2


@pytest.mark.parametrize("question", [
    ["hotspots", "--to", "last"], ["peak", "--from", "1ms"], ["diff", "--from", "1ms", "--to", "last"],
    ["sql", "SELECT count(*) FROM allocations"], ["replay", "--to", "100ms"]], ids=lambda question: question[0])
def test_a_question_about_dropped_events_says_so(capped, question):
    report = capped.report(*question)
    assert not report["complete"]
    assert len([warning for warning in report["warnings"] if DROPPED in warning]) == 1
    if question[0] != "replay":
        result = run(MEMTRACK, question[0], capped.path, *question[1:])
        assert DROPPED in " ".join((result.stdout + result.stderr).split())


def test_growth_in_a_dropped_window_comes_from_the_levels(capped):
    report = capped.report("growth", "--from", "1ms", "--to", "last", "--top", 0)
    assert row_at(report["rows"], "cache")["trend"] == "growing"
    assert "coarser levels" in report["warnings"][0]


def test_the_extension_says_so_too(capped):
    result = run(tool("sqlite3", "sqlite3"), capped.path, f".load {BUILD / 'memtrack-sqlite'}",
                 "SELECT count(*) > 0 FROM allocations")
    assert (result.stdout, result.stderr.count(DROPPED)) == ("1\n", 1)


def test_the_timeline_coarsens_and_keeps_its_peak(record_once):
    recording = record_once(program("leak"), flags=["--max-size=1M"], compare=False)
    with contextlib.closing(sqlite3.connect(recording.path)) as database:
        database.executescript("""
            WITH RECURSIVE later(ms) AS (SELECT 100000 UNION ALL SELECT ms + 1000 FROM later LIMIT 1000)
            INSERT INTO timeline SELECT 1, 1, 'malloc', ms, 1, 1, CASE ms WHEN 345000 THEN 1e9 ELSE 1 END, 1, 1, NULL
                FROM later;
            UPDATE recording SET value = 0 WHERE key = 'finished'""")
    with Process(MEMTRACKD, "serve", "-o", recording.path, "--socket", "socket", "--max-size=1M") as daemon:
        wait_until(lambda: "listening" in daemon.text("stderr"))
        daemon.child.terminate()
        assert daemon.wait().returncode == 0
    ((count, peak, last),) = recording.table("SELECT count(*), max(peak_bytes), max(ms) FROM timeline")
    assert 64 < count < 256
    assert (peak, last) == (1e9, 1099000)


def test_a_reader_that_stays_does_not_make_the_log_pass_the_cap(record_once):
    command = [*record_once.prefix("--max-size=2M"), program("long_service"), ROUNDS, "wait"]
    with staying_under(CAP, record_once.path), Process(*command) as process:
        process.expect("waiting\n")
        with contextlib.closing(sqlite3.connect(record_once.path, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM processes").fetchall()
            process.send()
            process.expect("waiting\nwaiting\n")
        result = process.finish()
    assert_exact(Recording(record_once.path), result.stdout)


def test_a_reader_that_never_leaves_costs_events_but_no_totals(record_once):
    with record_once.start(program("long_service"), ROUNDS, "wait", flags=["--max-size=4M"]) as process:
        process.expect("waiting\n")
        with contextlib.closing(sqlite3.connect(record_once.path, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM processes").fetchall()
            result = process.finish()
            assert size_of(record_once.path) <= 4 * MIB
    recording = Recording(record_once.path)
    assert_exact(recording, result.stdout)
    assert "even those that stayed live" in recording.report("sql", "SELECT * FROM live_blocks")["warnings"][0]


def test_a_recording_that_cannot_fit_stops_and_says_so(record_once):
    with staying_under(MIB, record_once.folder / "run1.db"):
        recording = record_once(program("many_marks"), flags=["--max-size=1M"], complete=False)
    assert "--max-size of 1.0 MiB" in recording.result.stderr
    assert not recording.is_complete() and recording.warnings("--max-size of 1.0 MiB")


def test_serve_shares_the_cap_and_refuses_a_file_that_is_too_large(tmp_path):
    recording = Recording(tmp_path / "served.db")
    serve = [MEMTRACKD, "serve", "-o", recording.path, "--socket", "socket"]
    with staying_under(CAP, recording.path), Process(*serve, "--max-size=2M") as daemon:
        wait_until(lambda: "listening" in daemon.text("stderr"))
        client = [MEMTRACKD, "run", "--socket", "socket", program("long_service"), ROUNDS // 2]
        with Process(*client) as first:
            outputs = [output_of(*client), first.finish().stdout]
        daemon.child.terminate()
        assert daemon.wait().returncode == 0
    assert sorted(site["allocs"] for site in recording.sites("long_service.c", "scratch")) == sorted(
        int(output.split()[0]) * CALLS_PER_ROUND for output in outputs)
    assert recording.value("SELECT count(*) FROM dropped")
    before = recording.path.read_bytes()
    assert_one_line(run(*serve, "--max-size=1M"), 125, "too much for a --max-size of 1.0 MiB")
    assert len(recording.path.read_bytes()) == len(before) and recording.is_finished()


@pytest.mark.parametrize("flags, cause", [
    (["--max-size=100K"], "at least 1M"), (["--max-size=big"], "--max-size: "), (["--max-size=0"], "at least 1M"),
    (["--max-size=1G", "--socket", "socket"], "give --max-size to 'memtrackd serve'")])
def test_a_wrong_size_is_refused(flags, cause):
    assert_one_line(run(MEMTRACKD, "run", *flags, "true"), 125, cause)


def test_threads_that_come_and_go_share_counters_in_the_end(record_once):
    recording = record_once(program("endless_threads"), compare=False)
    assert recording.counts("endless_threads.c", "passing") == (1500 * 200, 0)
    assert recording.counts("endless_threads.c", "left") == (1500, 1500)
    assert recording.value("SELECT sum(count) FROM tally_pages") < 1000 * 200
    assert recording.warnings("later threads share")


@pytest.mark.ptrace
def test_a_scan_puts_back_every_block_that_it_borrowed(record_once):
    with record_once.start(program("large_heap")) as process:
        process.expect("waiting\n")
        recording = Recording(record_once.path)
        kinds = {row["kind"]: row["blocks"] for row in recording.rows("leaks", "--scan", "--all")
                 if row["line"] == line_of("large_heap.c", "block")}
        assert process.finish().returncode == 0
    assert sum(kinds.values()) == 300000 and 2990 <= kinds["lost"] <= 3000
    assert recording.counts("large_heap.c", "block") == (300000, 3000)
    assert not recording.rows("errors")
