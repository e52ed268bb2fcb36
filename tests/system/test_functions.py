"""Each allocation function is recorded once, with its size, and behaves as it does untraced."""

from harness import line_of, program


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
