"""Which memory the scan and the samples take for what: stacks, unusual roots, arenas, and systems without pagemap."""

import pytest
from harness import MIB, line_of, program
from python_cases import attach_until_exit

KIB = 1 << 10
THREADS = 4  # as in dead_stacks.c
STOPS_THREADS = [pytest.mark.tuned, pytest.mark.ptrace]
NO_PAGEMAP = {"LD_PRELOAD": program("scan/no_pagemap.so"), "MISSING_FILES": "pagemap smaps_rollup"}


def kinds_at(recording, source, *markers):
    """For each marked line, how many of its blocks have each verdict."""
    rows = [row for row in recording.rows("leaks", "--all", "--heap", "malloc") if (row["file"] or "").endswith(source)]
    return [{row["kind"]: row["blocks"] for row in rows if row["line"] == line_of(f"scan/{source}", marker)}
            for marker in markers]


def bytes_by_part(recording):
    return {row["part"]: row["bytes"] for row in recording.report("rss", "--top", 1)["rows"]}


@pytest.mark.parametrize("fate", ["joined", "detached", "unjoined", pytest.param("running", marks=STOPS_THREADS)])
@pytest.mark.parametrize("stack", ["guarded", "unguarded", "mapped", "allocated", "static"])
def test_a_dead_frame_hides_no_leak(record_once, stack, fate):
    """A thread's result is held for as long as the thread can be joined."""
    recording = record_once(program("scan/dead_stacks"), stack, fate)
    held = "reachable" if fate in ("unjoined", "running") else "lost"
    assert kinds_at(recording, "dead_stacks.c", "lost", "held") == [{"lost": THREADS}, {held: THREADS}]


def test_mallocs_own_stale_pointer_hides_no_leak(record_once):
    assert kinds_at(record_once(program("scan/stale_heap")), "stale_heap.c", "lost") == [{"lost": 1}]


@pytest.mark.tuned
@pytest.mark.ptrace
def test_blocks_beside_a_stack_are_not_stacks_after_a_late_attach():
    recording, output = attach_until_exit([program("scan/thread_per_request")])
    parts = bytes_by_part(recording)
    # The attach and the exit use the main thread's stack too.
    assert parts["stacks"] == pytest.approx(int(output.split()[-1]), abs=64 * KIB)
    assert parts["earlier"] >= 40 * MIB and parts["heap_live"] >= 32 * MIB


@pytest.mark.parametrize("tunable", ["", ":glibc.malloc.hugetlb=1", ":glibc.malloc.hugetlb=2"])
def test_every_arena_is_counted(record_once, tunable):
    recording = record_once(program("arena_turns"), compare=False,
                            env={"GLIBC_TUNABLES": f"glibc.malloc.arena_max=16{tunable}"})
    assert recording.value("SELECT max(glibc_arenas) FROM memory") == 9


def test_without_pagemap_a_dead_frame_hides_no_leak(record_once):
    recording = record_once(program("scan/dead_stacks"), "guarded", "joined", env=NO_PAGEMAP)
    assert kinds_at(recording, "dead_stacks.c", "lost") == [{"lost": THREADS}]


@pytest.mark.parametrize("missing", ["pagemap smaps_rollup", "pagemap smaps_rollup smaps"])
def test_without_pagemap_rss_is_sampled_and_its_parts_are_called_estimates(record_once, missing):
    recording = record_once(program("resident_parts"), compare=False, env={**NO_PAGEMAP, "MISSING_FILES": missing})
    assert sum(bytes_by_part(recording).values()) == pytest.approx(int(recording.result.stdout), abs=2 * MIB)
    assert len(recording.warnings("no /proc/PID/pagemap, so RSS is exact but its parts are estimates")) == 1
