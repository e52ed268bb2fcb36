"""A merged recording must say of each process what its own recording said."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from attaching import WRONG_CALL, Puppet, Server, assert_one_line
from harness import LEAKS, MEMTRACK, Recorder, Recording, output_of, plugin, program, run

DURATIONS = ("held_ms", "took_ms")
PID = 4242


def query(path, sql, *parameters):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, parameters)]


def tables_with(path, column):
    return [row["name"] for row in query(path, "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c"
                                               " WHERE t.type = 'table' AND c.name = ?", column)]


def move(recording, host, path):
    """A copy that was made on another host, where the process had the pid PID."""
    shutil.copy(recording.path, path)
    query(path, "UPDATE processes SET host = ?", host)
    for table in tables_with(path, "pid"):
        query(path, f"UPDATE {table} SET pid = ? WHERE pid", PID)
    return Recording(path)


def merge(*recordings, path="all.db"):
    output_of(MEMTRACK, "merge", "-o", path, *(recording.path for recording in recordings))
    return Recording(path)


def fact(recording, key):
    return query(recording.path, "SELECT value FROM recording WHERE key = ?", key)[0]["value"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The merged recording, and its parts by host."""
    folder = tmp_path_factory.mktemp("job")
    record = Recorder(folder)
    misuse = (program("plugin_host"), "open", plugin("misuse"), "run")
    parts = {
        "first": record(program("reachability"), "main", compare=False),
        "pool": record(program("declared_heap"), compare=False, flags=["--hook", "none: alloc nothing(size)"]),
        "errors": record(*misuse, env={"MISUSE": "double_free"}, status=128 + signal.SIGABRT, compare=False),
        "cache": record(program("caches"), 100, flags=["--allocator=jemalloc"], compare=False),
        "sampled": record(program("caches"), 20, flags=["--sample=256K"], compare=False),
        "holes": record(program("aligned_holes"), compare=False),
        "python": record("/usr/bin/python3", "-Sc", "kept = bytearray(1 << 20)", compare=False),
    }
    parts = {host: move(part, host, folder / f"{host}.db") for host, part in parts.items()}
    # Not in the order of time, so that the earliest is not the one that sets the ids.
    return merge(*reversed(parts.values()), path=folder / "all.db"), parts


def without_ids(value, delay_ms):
    """Also moves times back by the delay."""
    if isinstance(value, list):
        return [without_ids(item, delay_ms) for item in value]
    if not isinstance(value, dict):
        return value
    value.pop("allocator_ns", None)  # not given for a recording with samples in it
    value.pop("pins", None)  # equal ones are ranked by their stacks' ids
    return {key: item - delay_ms if f"_{key}".endswith("_ms") and key not in DURATIONS and item is not None
            else without_ids(item, delay_ms)
            for key, item in value.items() if not f"_{key}".endswith("_id") and not isinstance(item, bytes)}


def assert_same_rows(merged, own, delay_ms, what):
    def normal(rows, delay):
        return sorted(json.dumps(row) for row in without_ids(rows, delay))
    assert normal(merged, delay_ms) == normal(own, 0), what


def parts_of(job):
    merged, parts = job
    start_ms = fact(merged, "started_unix_ms")
    return [(host, part, fact(part, "started_unix_ms") - start_ms) for host, part in parts.items()]


@pytest.mark.parametrize("arguments", [
    ["summary"], ["hotspots", "--by", "stack"], ["hotspots", "--by", "python"], ["peak"], ["modules"], ["errors"],
    ["leaks", "--all", "--why"], ["growth"], ["rss"]], ids=" ".join)
def test_every_report_is_unchanged(job, arguments):
    for host, part, delay_ms in parts_of(job):
        assert_same_rows(job[0].rows(*arguments, "--host", host), part.rows(*arguments), delay_ms, host)


def test_windows_and_marks_are_each_recordings_own(job):
    merged, parts = job
    for host, part, delay_ms in parts_of(job):
        middle = fact(part, "duration_ms") // 2
        for report in ("hotspots", "leaks"):
            assert_same_rows(merged.rows(report, "--host", host, "--from", f"{middle + delay_ms}ms"),
                             part.rows(report, "--from", f"{middle}ms"), delay_ms, host)
    for host in ("cache", "sampled"):
        window = ["--from", "quarter", "--to", "half"]
        assert parts[host].rows("diff", *window)
        assert_same_rows(merged.rows("diff", "--host", host, *window), parts[host].rows("diff", *window), 0, host)


def test_every_table_is_carried_over(job):
    merged, parts = job
    shared = {"recording", "processes", "strings", "binaries", "addresses", "symbols", "stack_pages", "last_word"}
    tables = [row["name"] for row in query(merged.path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert set(tables) - shared == set(tables_with(merged.path, "process_id"))
    for host, part, delay_ms in parts_of(job):
        (process,) = query(merged.path, "SELECT id FROM processes WHERE host = ?", host)
        for table in [*set(tables) - shared, "allocations", "live_blocks"]:
            sql = f"SELECT * FROM {table} WHERE process_id = ?"
            if table in tables:
                rows = query(merged.path, sql, process["id"]), query(part.path, sql, 1)
            else:
                rows = merged.sql(sql.replace("?", str(process["id"]))), part.sql(sql.replace("?", "1"))
            assert_same_rows(*rows, delay_ms, (host, table))
    facts = [{row["key"] for row in query(each.path, "SELECT key FROM recording")} for each in (parts["first"], merged)]
    assert facts[0] - facts[1] - {"scans_only_at_exit"} == {"host", "socket", "committed_unix_ms"}
    assert query(merged.path, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert merged.is_complete() and merged.warnings("estimates") and merged.warnings("the hook on nothing")


def test_dropped_history_is_carried_over(job, record_once):
    part = move(record_once(program("long_service"), 500, flags=["--max-size=1M"], compare=False), "b", "b.db")
    assert part.value("SELECT count(*) FROM survivor_chunks")
    merged = merge(job[1]["first"], part)
    ((_, _, delay_ms),) = parts_of((merged, {"b": part}))
    for report in ("leaks", "growth"):
        assert_same_rows(merged.rows(report, "--host", "b"), part.rows(report), delay_ms, report)
    assert_same_rows(merged.sql("SELECT * FROM live_blocks WHERE process_id = 2"),
                     part.sql("SELECT * FROM live_blocks"), delay_ms, "live blocks")
    assert not merged.report("hotspots", "--host", "b", "--from", f"{delay_ms + 1}ms")["complete"]


@pytest.mark.parametrize("change, name", [
    ("ALTER TABLE threads ADD COLUMN owner_id", "threads.owner_id"),
    ("ALTER TABLE threads ADD COLUMN woken_ms", "threads.woken_ms"),
    ("ALTER TABLE threads ADD COLUMN data BLOB", "threads.data")])
def test_what_it_has_no_rule_for_is_refused(job, change, name):
    query(move(job[1]["first"], "new", "new.db").path, change)
    assert_one_line(run(MEMTRACK, "merge", "-o", "all.db", "new.db"), WRONG_CALL, name)
    assert os.listdir() == ["new.db"]


def test_equal_pids_on_different_hosts_stay_apart(record_once):
    first, second = (move(record_once(program("uneven_ranks"), 0, env={"RANK": rank}), host, f"{host}.db")
                     for rank, host in enumerate("ab"))
    merged = merge(first, second)
    assert [(row["host"], row["rank"], row["pid"]) for row in merged.rows("summary", "--pid", PID)] == [
        ("a", 0, PID), ("b", 1, PID)]
    assert [site["allocs"] for site in merged.sites("uneven_ranks.c", "model")] == [1, 1]
    (row,) = merged.rows("hotspots", "--by", "module", "--module", "uneven_ranks")
    assert (row["allocs"], row["pid"], row["host"]) == (LEAKS + 2, None, None)
    assert "Rank 0 on a differs" in output_of(MEMTRACK, "summary", merged.path)
    query(merged.path, "UPDATE processes SET rank = NULL")
    assert "Host a differs" in output_of(MEMTRACK, "peak", merged.path, "--by", "process")
    assert f"pid {PID} (on b)" in output_of(MEMTRACK, "peak", merged.path)


def test_what_is_equal_is_stored_once_and_the_result_merges_again(job):
    part = job[1]["python"]
    twice = merge(move(part, "a", "a.db"), move(part, "b", "b.db"), path="two.db")
    thrice = merge(move(part, "c", "c.db"), twice)
    sizes = "SELECT (SELECT count(*) FROM binaries), (SELECT count(*) FROM frames), total(count) FROM stack_pages"
    assert thrice.table(sizes) == part.table(sizes)
    assert [row["allocs"] for row in thrice.rows("summary")] == [part.summary()["allocs"]] * 3
    assert {row["host"] for row in thrice.rows("doctor", "--verbose", "--host", "b")} - {None} == {"b"}
    with Server(path=thrice.path) as server:
        output_of(*server.prefix(), program("leak"))
        assert server.stop().counts("leak.c", "leak") == (LEAKS, LEAKS)


def test_a_recording_in_progress_is_merged_as_far_as_it_goes(job):
    with Server(path="live.db") as server, Puppet(*server.prefix(), program("puppet")) as puppet:
        puppet.do("leak")
        server.mark()
        merged = merge(server.recording, job[1]["first"])
        puppet.assert_ends_well()
        server.stop()
    assert merged.warnings("live.db.*still being written") and not merged.is_complete()
    assert [row["ending"] for row in merged.rows("summary")] == ["detach", "exit"]
    assert query(merged.path, "SELECT live_blocks FROM sites WHERE function = 'leak'") == [{"live_blocks": LEAKS}]


def test_a_wrong_call_loses_nothing(job):
    first, second = (move(job[1]["first"], host, f"{host}.db") for host in "ab")
    merge(first, second, path="both.db")
    Path("old.db").write_text("precious")
    query(move(first, "c", "damaged.db").path, "UPDATE tally_pages SET data = substr(data, 1, 9)")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, words in (
            (["a.db"], "-o OUT"),
            (["-o", "new.db"], "is missing"),
            (["-o", "old.db", "a.db"], "--force"),
            (["-o", "a.db", "--force", "a.db", "b.db"], "both the result and"),
            (["-o", "new.db", "a.db", "both.db"], "count twice"),
            (["-o", "new.db", "a.db", "old.db"], "not a memtrack recording"),
            (["-o", "no/new.db", "a.db"], "cannot write no/new.db"),
            (["-o", ".", "--force", "a.db"], "not a regular file"),
            (["-o", "old.db", "--force", "a.db", "damaged.db"], "damaged.db is damaged")):
        assert_one_line(run(MEMTRACK, "merge", *arguments), WRONG_CALL, words)

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (first.path.stat().st_size // 2,) * 2)
    result = run(MEMTRACK, "merge", "-o", "old.db", "--force", "a.db", preexec_fn=fill_the_disk)
    assert_one_line(result, WRONG_CALL, "cannot write old.db")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    output_of(MEMTRACK, "merge", "-o", "old.db", "--force", "a.db")
    assert Recording("old.db").summary() == first.summary()
