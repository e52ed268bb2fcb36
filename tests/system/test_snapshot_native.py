"""Snapshots of native programs: glibc's chunks, the classes of C++ objects, and the variables of libraries."""

from pathlib import Path

import pytest
from harness import BUILD, output_of, program, tool
from known_chunks import assert_exact_chunks, chunk_counts, chunks_and_truth
from snapshotting import Target
from snapshotting import snapshot as take_snapshot

pytestmark = pytest.mark.ptrace
KNOWN_CHUNKS = program("native/known_chunks")
CONSTANT = "engine::Constant<std::map<std::string, std::vector<int>>>"


@pytest.mark.parametrize("mode", ["plain", "threads", "one_arena", "sbrk", "no_sbrk", "mapped", "long_list"])
def test_each_chunk_in_use_is_counted_and_no_cached_one(mode):
    assert_exact_chunks(KNOWN_CHUNKS, mode)


@pytest.mark.parametrize("tunable", ["tcache_count=0", "tcache_count=100", "mxfast=0", "hugetlb=2"])
def test_chunks_are_counted_however_malloc_is_tuned(tunable):
    assert_exact_chunks(KNOWN_CHUNKS, "everything", env={"GLIBC_TUNABLES": f"glibc.malloc.{tunable}"})


def test_a_stripped_static_program_has_chunks_too():
    found, truth, _ = chunks_and_truth(program("native/known_chunks_static"), "everything")
    assert not truth - found
    assert sum((found - truth).values()) < 20  # The C library's own, from before main.


def test_free_chunks_are_not_called_lost():
    *_, snapshot = chunks_and_truth(KNOWN_CHUNKS, "threads")
    assert {row["kind"] for row in snapshot.holders()} == {"reachable"}
    totals = snapshot.totals()
    assert totals["understood_bytes"] > 0.97 * totals["anonymous_bytes"]


def test_a_corrupt_header_costs_only_the_chunks_beside_it():
    corrupt_headers = 5
    found, truth, _ = chunks_and_truth(KNOWN_CHUNKS, "corrupt")
    # A header also says whether the chunk before it is in use.
    assert sum((found - truth).values()) <= corrupt_headers
    assert corrupt_headers <= sum((truth - found).values()) <= 4 * corrupt_headers


def test_a_busy_thread_does_not_disturb_the_count_of_quiet_chunks():
    found, truth, _ = chunks_and_truth(KNOWN_CHUNKS, "busy")
    assert not truth - found


def snapshot_of_predictor(name):
    library = BUILD / "tests/programs/native" / name
    with Target(program("plugin_host"), "open", library, "run", word="waiting") as target:
        return target.snapshot()


@pytest.mark.parametrize("name", ["libpredictor_stripped.so", "libpredictor_no_rtti.so"])
def test_objects_are_named_by_their_vtables(name):
    counts = {row["type"]: row["count"] for row in snapshot_of_predictor(name).rows("objects", "--top", 0)}
    expected = {"engine::Plan": 1000, "engine::Weights": 300, "Private": 200, CONSTANT: 100,
                "std::shared_ptr<Private> control block": 200}
    assert {name: count for name, count in counts.items() if name in expected} == expected
    assert counts["malloc 888 B"] == 50  # They begin with a pointer into the library that leads to no vtable.


def test_variables_hold_by_their_names():
    snapshot = snapshot_of_predictor("libpredictor.so")
    for variable, kind, count in [("plans", "engine::Plan", 1000), ("engine::layers", "engine::Weights", 300),
                                  ("engine::constants()::known", "Private", 200)]:
        largest = snapshot.holder(f"{variable} in libpredictor.so")["contents"][0]
        assert largest["type"] == kind
        assert count - 10 <= largest["count"] <= count  # A stale pointer may seem to share one.


def test_a_variable_with_no_symbol_holds_by_its_library():
    holders = snapshot_of_predictor("libpredictor_stripped.so").holders()
    (holder,) = [row for row in holders if row["contents"] and row["contents"][0]["type"] == "Private"]
    assert holder["kind"] == "reachable"
    assert holder["path"].endswith("libpredictor_stripped.so")


def test_a_stale_pointer_in_the_buffer_of_a_stream_holds_nothing():
    Path("stale.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        void *kept;
        int main(void)
        {
            void **buffer = malloc(4096);
            buffer[100] = kept = malloc(1 << 22);
            setvbuf(stdout, (char *)buffer, _IOLBF, 4096);
            puts("ready");
            return getchar() == 0;
        }
    """)
    output_of(tool("gcc", "gcc"), "stale.c", "-o", "stale")
    with Target("./stale") as target:
        assert target.snapshot().holders()[0]["path"] == "kept in stale"


def test_a_core_file_has_the_same_chunks():
    with Target(KNOWN_CHUNKS, "sbrk", word="waiting") as target:
        live = target.snapshot()
        output_of(tool("gcore", "gdb"), "-o", "core", target.pid)
    from_core = take_snapshot(f"core.{target.pid}")
    assert chunk_counts(from_core) == chunk_counts(live)
