"""Trends, differences, and what ended threads left behind."""

import shutil

import pytest
from attaching import assert_one_line
from harness import LEAKS, MEMTRACK, Recorder, line_of, output_of, program, run

STEPS = 300
ENTRY = 1 << 16
CAPACITY = 16
WORKERS = 20
BUFFER = 3000


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    return Recorder(tmp_path_factory.mktemp("caches"))(program("caches"), STEPS, compare=False)


def row_at(rows, marker):
    (row,) = (row for row in rows if (row["file"] or "").endswith("caches.c")
              and row["line"] == line_of("caches.c", marker))
    return row


def test_a_cache_without_a_capacity_grows_and_one_with_levels_off(caches):
    rows = caches.rows("growth")
    assert [row_at(rows, marker)["trend"] for marker in ("unbounded", "bounded", "model")] == \
        ["growing", "plateau", "flat"]
    assert [row for row in rows if row["trend"] == "growing"] == rows[:1]
    assert row_at(rows, "bounded")["bytes"] == pytest.approx(CAPACITY * ENTRY, abs=ENTRY)
    seconds = (rows[0]["to_ms"] - rows[0]["from_ms"]) / 1000
    assert rows[0]["bytes_per_second"] == pytest.approx(STEPS * ENTRY / seconds, rel=0.5)
    assert "█" in output_of(MEMTRACK, "growth", caches.path, env={"LC_ALL": "C.UTF-8"})


def test_growth_that_is_freed_just_before_exit_is_still_reported(caches):
    assert caches.site("caches.c", "unbounded")["live_blocks"] == 0
    first = caches.report("leaks")["rows"][0]
    assert (first["line"], first["kind"]) == (line_of("caches.c", "unbounded"), "growing")
    assert first["blocks"] > STEPS * 0.9


def test_a_window_has_what_was_gained_in_it_though_it_is_freed_later(caches):
    steady = row_at(caches.rows("growth"), "unbounded")
    window = ("--from", f"{steady['from_ms'] + 1}ms", "--to", f"{steady['to_ms']}ms")
    row = row_at(caches.rows("leaks", *window), "unbounded")
    assert (row["kind"], row["bytes"]) == ("growing", row_at(caches.rows("diff", *window), "unbounded")["bytes_delta"])


@pytest.mark.parametrize("command", ["leaks", "growth"])
@pytest.mark.parametrize("rate, status", [("1K/s", 1), ("1M/min", 1), ("1G/s", 0), ("fast", 2)])
def test_the_gate_on_growth(caches, command, rate, status):
    result = run(MEMTRACK, command, caches.path, f"--fail-on-growth={rate}")
    assert result.returncode == status, result.stderr
    assert ("--fail-on-growth" in result.stderr) == bool(status)


def test_ended_threads_own_what_they_left(caches):
    report = caches.report("leaks", "--by", "thread", "--top", 0, "--heap", "malloc")
    left = [row for row in report["rows"] if row["thread"] == "worker"]
    assert len({row["tid"] for row in left}) == WORKERS
    assert all(row["thread_ended"] for row in left)
    assert report["totals"]["ended_threads"] == {"blocks": WORKERS, "bytes": WORKERS * BUFFER}
    assert not any(row["thread_ended"] for row in report["rows"] if row["thread"] == "caches")


def test_diff_between_marks(caches):
    rows = caches.rows("diff", "--from", "quarter", "--to", "half")
    steps = STEPS // 4
    expected = {"unbounded": (steps, steps, steps * ENTRY), "bounded": (steps, 0, 0), "scratch": (steps * LEAKS, 0, 0)}
    assert {marker: tuple(row_at(rows, marker)[key] for key in ("allocs_delta", "blocks_delta", "bytes_delta"))
            for marker in expected} == expected
    assert len(rows) == len(expected) and rows[0]["bytes_delta"] == steps * ENTRY


def test_diff_matches_two_recordings_by_names(record_once, tmp_path):
    shorter = record_once(program("caches"), 10)
    longer = record_once(shutil.copy(program("caches"), tmp_path), 30)
    rows = shorter.rows("diff", longer.path)
    assert row_at(rows, "unbounded")["allocs_delta"] == 20
    assert row_at(longer.rows("diff", shorter.path), "scratch")["allocs_delta"] == -20 * LEAKS
    assert line_of("caches.c", "model") not in [row["line"] for row in rows]
    assert "Nothing differs" in output_of(MEMTRACK, "diff", shorter.path, shorter.path)
    assert_one_line(run(MEMTRACK, "diff", shorter.path), 2, "nothing to compare")
