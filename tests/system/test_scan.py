"""Which memory the scan and the samples take for what: stacks, unusual roots, arenas, and systems without pagemap."""

import pytest
from harness import MEMTRACK, MIB, line_of, output_of, program, run
from python_cases import attach_until_exit

KIB = 1 << 10
THREADS = 4  # as in dead_stacks.c
NO_NAMESPACE = 77  # as in odd_roots.c
PLACES = ["break-top", "break-few-bytes", "break-between", "break-below-free", "break-bottom", "first-segment",
          "shared-file", "large-shared-file", "sealed-file", "protected", "code", "epoll", "timer", "thread-key",
          "former-stack"]
NO_PAGEMAP = {"LD_PRELOAD": program("scan/no_pagemap.so"), "MISSING_FILES": "pagemap smaps_rollup"}


def kinds_at(recording, source, *markers):
    """For each marked line, how many of its blocks have each verdict."""
    rows = [row for row in recording.rows("leaks", "--all", "--heap", "malloc") if (row["file"] or "").endswith(source)]
    return [{row["kind"]: row["blocks"] for row in rows if row["line"] == line_of(f"scan/{source}", marker)}
            for marker in markers]


def bytes_by_part(recording):
    return {row["part"]: row["bytes"] for row in recording.report("rss", "--top", 1)["rows"]}


@pytest.mark.parametrize("fate", ["joined", "detached", "unjoined", "running"])
@pytest.mark.parametrize("stack", ["guarded", "unguarded", "mapped", "allocated", "static"])
def test_a_dead_frame_hides_no_leak(record_once, stack, fate):
    """A thread's result is held for as long as the thread can be joined."""
    recording = record_once(program("scan/dead_stacks"), stack, fate)
    held = "reachable" if fate in ("unjoined", "running") else "lost"
    assert kinds_at(recording, "dead_stacks.c", "lost", "held") == [{"lost": THREADS}, {held: THREADS}]
    assert recording.warnings("scan") == []


def test_the_frames_of_a_main_thread_that_has_ended_hide_no_leak(record_once):
    recording = record_once(program("scan/main_ends_first"))
    assert kinds_at(recording, "main_ends_first.c", "lost", "held") == [{"lost": 1}, {"reachable": 1}]


def test_mallocs_own_stale_pointer_hides_no_leak(record_once):
    assert kinds_at(record_once(program("scan/stale_heap")), "stale_heap.c", "lost") == [{"lost": 1}]


def assert_holds_one_and_loses_one(recording):
    assert kinds_at(recording, "odd_roots.c", "held", "lost") == [{"reachable": 1}, {"lost": 1}]


@pytest.mark.parametrize("place", PLACES)
def test_the_only_pointer_may_be_in_an_odd_place(record_once, place):
    if run(program("scan/odd_roots"), place).returncode == NO_NAMESPACE:
        pytest.skip("not applicable: a segment with the id 0 takes a new IPC namespace, which is not allowed here")
    assert_holds_one_and_loses_one(record_once(program("scan/odd_roots"), place))


def test_a_block_that_is_put_in_no_place_is_lost(record_once):
    recording = record_once(program("scan/odd_roots"), "nowhere")
    assert kinds_at(recording, "odd_roots.c", "held", "lost") == [{"lost": 1}, {"lost": 1}]


@pytest.mark.parametrize("flags, env", [([], {"LD_PRELOAD": "libjemalloc.so.2"}), (["--check"], {})],
                         ids=["jemalloc", "check"])
def test_the_programs_own_break_is_a_root_under_other_allocators(record_once, flags, env):
    assert_holds_one_and_loses_one(record_once(program("scan/odd_roots"), "break-between", flags=flags, env=env))


def test_why_names_the_kernel(record_once):
    recording = record_once(program("scan/odd_roots"), "epoll")
    (row,) = (row for row in recording.rows("leaks", "--why") if row["line"] == line_of("scan/odd_roots.c", "held"))
    assert row["why"]["root_kind"] == "kernel"
    assert "held by the kernel" in output_of(MEMTRACK, "leaks", recording.path, "--why", "--all")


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


@pytest.mark.parametrize("place", ["break-between", "shared-file", "protected"])
def test_without_pagemap_a_scan_finds_its_roots(record_once, place):
    assert_holds_one_and_loses_one(record_once(program("scan/odd_roots"), place, env=NO_PAGEMAP))


def test_without_pagemap_a_dead_frame_hides_no_leak(record_once):
    recording = record_once(program("scan/dead_stacks"), "guarded", "joined", env=NO_PAGEMAP)
    assert kinds_at(recording, "dead_stacks.c", "lost") == [{"lost": THREADS}]


@pytest.mark.parametrize("missing", ["pagemap smaps_rollup", "pagemap smaps_rollup smaps"])
def test_without_pagemap_rss_is_sampled_and_its_parts_are_called_estimates(record_once, missing):
    recording = record_once(program("resident_parts"), compare=False, env={**NO_PAGEMAP, "MISSING_FILES": missing})
    assert sum(bytes_by_part(recording).values()) == pytest.approx(int(recording.result.stdout), abs=2 * MIB)
    assert len(recording.warnings("no /proc/PID/pagemap, so RSS is exact but its parts are estimates")) == 1
