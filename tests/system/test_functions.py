"""Each allocation function is recorded once, with its size, and behaves as it does untraced."""

import ctypes.util

import pytest
from harness import FORMS_OF_NEW, LEAKS, MIB, line_of, program

pytestmark = pytest.mark.unprivileged


def assert_sites(recording, source, heap, expected):
    """`expected` has the size and the live bytes, or None once freed, of the one block of each line that has any."""
    found = recording.table("SELECT line, allocs, bytes, live_blocks, live_bytes FROM sites"
                            f" WHERE heap = '{heap}' AND file GLOB '*{source}' ORDER BY line")
    assert found == sorted((line_of(source, marker), 1, size, int(live is not None), live or 0)
                           for marker, (size, live) in expected.items())


def test_malloc_family(record):
    kept = {"malloc": 101, "malloc-zero": 0, "calloc": 102, "reallocarray": 105, "posix_memalign": 106,
            "aligned_alloc": 128, "memalign": 107, "valloc": 108, "pvalloc": 109, "strdup": 10, "survivor": 400}
    freed = {"realloc-null": 200, "realloc-grow": 300000, "realloc-shrink": 50, "freed": 500}
    recording = record(program("malloc_family"))
    assert_sites(recording, "malloc_family.c", "malloc", {**{name: (size, size) for name, size in kept.items()},
                                                          **{name: (size, None) for name, size in freed.items()}})
    summary = recording.summary()
    assert (summary["allocs"], summary["frees"]) == (len(kept) + len(freed), len(freed))
    assert summary["live_bytes"] == sum(kept.values())
    assert recording.summary("--heap", "mmap")["allocs"] == 0, "the allocator's own mappings are not blocks"


def test_every_form_of_new_and_delete(record):
    recording = record(program("new_delete"))
    assert_sites(recording, "forms_of_new.h", "malloc", {name: (size, None) for name, size in FORMS_OF_NEW.items()})
    assert_sites(recording, "new_delete.cc", "malloc", {"empty": (1, 1)})


def test_a_new_that_fails_records_no_block(record):
    recording = record(program("failing_new"))
    assert recording.counts("failing_new.cc", "after") == (1, 1)
    assert recording.value("SELECT max(size) FROM allocations") < MIB


def test_mappings_whole_and_in_part(record):
    unit = 65536
    units = {"whole": (2, None), "trimmed": (8, 5), "holed": (5, 4), "pieces": (3, None), "covered": (4, 3),
             "cover": (1, 1), "before-remap": (6, None), "grown": (60, None), "shrunk": (7, 7), "survivor": (9, 9)}
    assert_sites(record(program("mappings")), "mappings.c", "mmap",
                 {name: (size * unit, live and live * unit) for name, (size, live) in units.items()})


def test_calls_go_to_the_programs_own_allocator(record):
    recording = record(program("uses_jemalloc"), env={"LD_PRELOAD": ctypes.util.find_library("jemalloc")},
                       complete=False)
    assert recording.counts("uses_jemalloc.c", "leak") == (LEAKS, LEAKS)
    assert recording.counts("uses_jemalloc.c", "huge") == (3, 0)
    assert recording.summary("--heap", "mmap")["allocs"] == 0, "the allocator's own mappings are not blocks"


def test_the_peak_is_exact_however_brief(record):
    recording = record(program("peak"))
    held = {"base": 1000, "plateau": 20000, "spike": 500000}
    assert recording.summary()["peak_bytes"] == sum(held.values())
    assert recording.value("SELECT max(peak_bytes) FROM timeline WHERE heap = 'malloc'") == sum(held.values())
    assert {row["line"]: row["bytes"] for row in recording.rows("peak")} == {
        line_of("peak.c", marker): size for marker, size in held.items()}


def test_time_in_the_allocator_is_estimated_except_in_a_window(record):
    recording = record(program("caches"), 20)
    rows = recording.rows("hotspots", "--sort", "time")
    assert sum(row["allocator_ns"] for row in rows if row["heap"] == "malloc") > 0
    assert {row["allocator_ns"] for row in recording.rows("hotspots", "--from", "quarter")} == {None}
