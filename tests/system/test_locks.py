"""The tracer holds nothing across a fork, waits for nothing inside an allocator, and is safe in a signal handler."""

import pytest
from attaching import build
from harness import IS_TUNED, LEAKS, output_of, plugin, program


def leaks_of_children(recording, source):
    return [site["live_blocks"] for site in recording.sites(source, "child")]


def test_other_threads_go_on_while_a_fork_is_stalled(record):
    recording = record(program("guest/stalled_fork"), plugin("first_twin"))
    assert recording.counts("guest/stalled_fork.c", "large") == (1, 0)
    assert leaks_of_children(recording, "guest/stalled_fork.c") == [LEAKS]


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_a_storm_of_forks_threads_and_libraries(record, allocator):
    recording = record(program("guest/fork_storm"), plugin("first_twin"), plugin("second_twin"),
                       env={"LD_PRELOAD": allocator}, complete=IS_TUNED)
    assert leaks_of_children(recording, "guest/fork_storm.c") == [LEAKS] * int(recording.result.stdout)


@pytest.mark.parametrize("package, libraries", [
    ("libgoogle-perftools-dev", "-ltcmalloc"),
    ("libgoogle-perftools-dev", "-l:libtcmalloc.a -lunwind"),
    ("libjemalloc-dev", "-l:libjemalloc_pic.a -lm"),
], ids=["tcmalloc", "tcmalloc-linked-in", "jemalloc-linked-in"])
def test_an_allocator_that_maps_memory_under_a_lock(record_once, package, libraries):
    """tcmalloc also walks its stack there, with the same libunwind as the portable tracer."""
    path = build("g++", package, "guest/growing_heap.cc", "growing_heap", "-Wl,--no-as-needed", *libraries.split())
    recording = record_once(path, complete=False)
    assert recording.result.stdout == "grown\n"
    if libraries == "-ltcmalloc":
        assert recording.counts("guest/growing_heap.cc", "mapping") == (1, 1)


def test_a_child_allocates_though_the_loaders_lock_was_held_at_its_fork(record_once):
    recording = record_once(program("guest/fork_in_iteration"), complete=IS_TUNED)
    assert leaks_of_children(recording, "guest/fork_in_iteration.c") == [LEAKS]
    assert bool(recording.warnings("loader's lock")) != IS_TUNED


@pytest.mark.tuned
def test_a_handler_that_allocates_needs_little_more_stack(record):
    """The deep work is done on a stack of the tracer's own. docs/reference.md states this figure."""
    recording = record(program("guest/stack_use"), compare=False)
    assert int(recording.result.stdout) - int(output_of(program("guest/stack_use"))) < 1024
    assert recording.site("guest/stack_use.c", "handler")["allocs"] == 100000
