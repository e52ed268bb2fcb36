"""Calls that no exported symbol sees, under `run` and under an attach."""

import os
import signal

import pytest
from attaching import (WRONG_CALL, Attachment, Puppet, assert_one_line, build, changed_code, record_orders,
                       require_ptrace)
from harness import FORMS_OF_NEW, LEAKS, MEMTRACK, MIB, Recorder, Recording, line_of, plugin, program, run

pytestmark = [pytest.mark.tuned, pytest.mark.unprivileged]

ALL = (LEAKS, LEAKS)

# Debian has no static mimalloc.
ALLOCATORS = {
    "jemalloc": ("libjemalloc-dev", "-ljemalloc"),
    "jemalloc-linked-in": ("libjemalloc-dev", "-l:libjemalloc_pic.a", "-lm"),
    "mimalloc": ("libmimalloc-dev", "-lmimalloc"),
    "tcmalloc": ("libgoogle-perftools-dev", "-ltcmalloc"),
    "tcmalloc-linked-in": ("libgoogle-perftools-dev", "-l:libtcmalloc_minimal.a"),
}


@pytest.fixture(params=["run", "attach"])
def record_puppet(request, tmp_path):
    """Records a puppet's orders, and checks that it ends well."""
    def record(path, *orders, prints="", complete=True):
        recorder = Recorder(tmp_path)
        if request.param == "attach":
            require_ptrace()
        with Puppet(*(recorder.prefix() if request.param == "run" else []), path) as puppet:
            if request.param == "run":
                puppet.do(*orders)
                recording = Recording(recorder.path)
            else:
                recording = record_orders(puppet, *orders, complete=False)
                assert changed_code(puppet.pid) == set()
            puppet.assert_ends_well(also=prints)
        if complete:
            recording.assert_complete()
        return recording
    return record


@pytest.fixture(scope="module", params=ALLOCATORS)
def on_allocator(request, tmp_path_factory):
    package, *libraries = ALLOCATORS[request.param]
    return build("g++", package, "any_allocator.cc", tmp_path_factory.mktemp("built") / "any_allocator",
                 "-fsized-deallocation", "-Wl,--no-as-needed", *libraries)


@pytest.mark.parametrize("opening, whose", [("open", "host"), ("open-deep-now", "plugin"),
                                            ("open-deep-lazy", "plugin")])
def test_a_deepbind_plugin(record_puppet, opening, whose):
    recording = record_puppet(program("puppet"), f"{opening} {plugin('deep_binding')}", "run",
                              prints=f"the {whose}'s\n")
    assert recording.counts("plugins/deep_binding.c", "leak") == ALL
    assert recording.counts("plugins/deep_binding.c", "strdup") == (1, 0)


def test_functions_from_libcs_own_handle(record_puppet):
    recording = record_puppet(program("puppet"), "handle")
    assert recording.counts("puppet.c", "handle") == ALL
    assert recording.counts("puppet.c", "freed-by-handle") == (LEAKS, 0)


def test_every_call_to_another_allocator_is_seen_once(record_puppet, on_allocator):
    freed = {**FORMS_OF_NEW, "huge-new": 5 * MIB, "calloc": 102, "malloc": 103, "realloc": 30000,
             "posix_memalign": 106, "aligned_alloc": 448, "memalign": 107, "valloc": 108, "strdup": 10, "huge": 6 * MIB}
    kept = {"kept-new": 17, "kept": 18}
    calls = 2 * LEAKS
    recording = record_puppet(on_allocator, "allocate")
    sources = {marker: "forms_of_new.h" if marker in FORMS_OF_NEW else "any_allocator.cc"
               for marker in {**freed, **kept}}
    lines = {(source, line_of(source, marker)): marker for marker, source in sources.items()}
    found = {(os.path.basename(file), line): tuple(rest) for file, line, *rest in recording.table(
        "SELECT file, line, heap, allocs, bytes, live_blocks FROM sites WHERE file IS NOT NULL")}
    assert {marker: found.get(line) for line, marker in lines.items()} == {
        marker: ("malloc", calls, calls * size, calls * (marker in kept)) for marker, size in {**freed, **kept}.items()}
    assert calls * len(lines) <= recording.summary()["allocs"] < calls * len(lines) + LEAKS
    assert recording.table("SELECT sum(earlier_frees) FROM heaps") == [(0,)]
    # The allocator's own mappings are not blocks, but tcmalloc has libunwind make some.
    assert recording.table("SELECT module FROM sites WHERE heap = 'mmap' AND module NOT GLOB 'libunwind*'") == []


@pytest.mark.ptrace
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_attaching_to_threads_that_are_busy_in_another_allocator(allocator):
    package, *libraries = ALLOCATORS[allocator]
    path = build("gcc", package, "busy_threads.c", "busy", "-Wl,--no-as-needed", *libraries, "-lstdc++", "-lm")
    with Puppet(path) as busy:
        for _ in range(3):
            record_orders(busy, flags=["--force"])
        assert changed_code(busy.pid) == set()
        with Attachment(busy.pid, "--force") as attachment:
            os.kill(busy.pid, signal.SIGTERM)
            busy.assert_ends_well(status=0, also="0 signals\n")
            assert attachment.ended().counts("busy_threads.c", "leak") == (3 * LEAKS, 3 * LEAKS)


def test_a_function_that_cannot_be_patched_is_reported(record_puppet):
    recording = record_puppet(program("own_allocator"), "allocate", complete=False)
    assert recording.counts("own_allocator.c", "leak") == recording.counts("own_allocator.c", "calloc") == ALL
    assert recording.counts("own_allocator.c", "churn") == (LEAKS, 0)
    (warning,) = recording.warnings("blind spot")
    assert "valloc in" in warning and "own_allocator" in warning and "jumps back" in warning
    assert not recording.is_complete()


@pytest.mark.ptrace
def test_an_attach_needs_malloc():
    with Puppet(program("own_allocator_bad_malloc")) as puppet:
        assert_one_line(run(MEMTRACK, "attach", puppet.pid), WRONG_CALL,
                        "its malloc cannot be patched, because it jumps back.*; start it with 'memtrackd run'")
        assert changed_code(puppet.pid) == set() and os.listdir() == []
        puppet.do("allocate")
        puppet.assert_ends_well()
