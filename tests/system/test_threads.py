"""Threads that race for addresses, come and go, or are interrupted, with either way of ordering their records."""

import pytest
from harness import LEAKS, MIB, Recording, child_named, own_memory, program

THREADS = 4
both_clocks = pytest.mark.parametrize("clock", [{}, {"MEMTRACK_CLOCK": "counter"}], ids=["default", "counter"])


@both_clocks
def test_threads_free_each_others_blocks(record, clock):
    recording = record(program("handoff"), env=clock, compare=False)
    assert recording.counts("handoff.c", "block") == (THREADS * 100000, 0)
    assert recording.table("SELECT count(*) FROM allocations WHERE size IN (16, 32, 48, 64) GROUP BY tid") == [
        (100000,)] * THREADS


@both_clocks
def test_realloc_gives_an_address_to_another_thread(record, clock):
    recording = record(program("realloc_race"), env=clock, compare=False)
    assert recording.counts("realloc_race.c", "first") == (THREADS * 40000, 0)
    assert recording.counts("realloc_race.c", "grown") == (THREADS * 40000, THREADS * 40)


@both_clocks
def test_munmap_gives_an_address_to_another_thread(record, clock):
    recording = record(program("munmap_race"), env=clock, compare=False)
    assert recording.counts("munmap_race.c", "first") == (THREADS * 5000, 0)
    grown = recording.site("munmap_race.c", "grown")
    assert (grown["allocs"], grown["live_blocks"], grown["live_bytes"]) == (
        THREADS * 5000, THREADS * 50, THREADS * 50 * 65536)


def test_dead_threads_cost_the_program_nothing(record):
    with record.start(program("short_lived_threads")) as process:
        process.expect("waiting\n")
        pid = child_named(process.pid, "short_lived_thr")
        after_500 = own_memory(pid)
        process.send()
        process.expect("waiting\nwaiting\n")
        after_5000 = own_memory(pid)
        assert process.finish().returncode == 0
    recording = Recording(record.path)
    recording.assert_complete()
    assert recording.counts("short_lived_threads.c", "block") == (5000, 0)
    assert after_5000 - after_500 < 2 * MIB, "a page for each thread would be 18 MiB"


def test_more_threads_than_rings(record):
    recording = record(program("thread_crowd"), compare=False)
    for marker, counts in {"passed": (1200, 0), "churn": (1200 * 50, 0), "leak": (1200, 1200)}.items():
        assert recording.counts("thread_crowd.c", marker) == counts
    assert recording.value("SELECT count(DISTINCT tid) FROM live_blocks WHERE size = 86") == 1200


@pytest.mark.unprivileged
def test_frees_in_tls_destructors(record):
    recording = record(program("tls_destructors"))
    for marker, allocs in {"thread-local": 50, "key": 50, "renewed": 150}.items():
        assert recording.counts("tls_destructors.cc", marker) == (allocs, 0)


def test_malloc_is_no_cancellation_point(record):
    recording = record(program("pending_cancel"))
    assert recording.counts("pending_cancel.c", "churn") == (300000, 0)
    assert recording.counts("pending_cancel.c", "after") == (LEAKS, LEAKS)


@pytest.mark.parametrize("stack", ["plain", "signal-stack"])
def test_a_signal_handler_maps_in_the_middle_of_a_hook(record, stack):
    recording = record(program("timer_signal"), stack, compare=False)
    assert recording.counts("timer_signal.c", "churn") == (int(recording.result.stdout), 0)
    assert recording.counts("timer_signal.c", "tick") == (2000, 0)
