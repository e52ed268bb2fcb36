"""memtrack rss: resident memory that is no leak, or that no allocator knows of."""

import csv
import ctypes.util
import importlib.util
import io
import sys

import pytest
from harness import MEMTRACK, MIB, WORKLOADS, line_of, output_of, program, run, wait_until
from python_cases import attach_until_exit

GIB = 1 << 30
TILES = ["--hook", "tiles: alloc tile_take(size)"]


def parts_of(recording, *arguments):
    """The rows of the largest process, by part."""
    rows = recording.report("rss", "--top", 1, *arguments)["rows"]
    assert sum(row["bytes"] for row in rows) == rows[0]["rss_bytes"]
    return {row["part"]: row for row in rows}


def assert_sizes(parts, **mebibytes):
    assert {name: parts[name]["bytes"] / MIB for name in mebibytes} == pytest.approx(mebibytes, abs=1.5)


def growing(parts):
    return {name for name, row in parts.items() if row["trend"] == "growing"} - {"memtrack"}


def text_of(recording, *arguments):
    return output_of(MEMTRACK, "rss", recording.path, *arguments)


def test_each_kind_of_memory_is_its_own_part(record):
    recording = record(program("resident_parts"), compare=False)
    parts = parts_of(recording)
    assert_sizes(parts, heap_live=10, allocator_free=0, pool_free=0, mmap=14 + 32, shared=18, stacks=12, data=6,
                 earlier=0, copy_on_write=0, unexplained=0)
    assert parts["file"]["bytes"] and parts["memtrack"]["bytes"]
    assert parts["file"]["rss_bytes"] == pytest.approx(int(recording.result.stdout), abs=2 * MIB)


@pytest.mark.tuned
def test_a_pool_is_split_into_its_blocks_and_the_rest(record_once):
    parts = parts_of(record_once(program("resident_parts"), flags=TILES, compare=False))
    assert_sizes(parts, heap_live=10 + 8, pool_free=32 - 8, mmap=14, unexplained=0)


@pytest.mark.ptrace
def test_memory_from_before_an_attach_is_not_unexplained():
    parts = parts_of(attach_until_exit([program("resident_parts"), "wait"])[0])
    assert_sizes(parts, earlier=14, heap_live=10, mmap=32, shared=18, stacks=12, data=6, unexplained=0)


def test_pages_that_were_only_read_take_nothing_from_other_parts(record_once):
    assert_sizes(parts_of(record_once(program("zero_pages"))), heap_live=0, mmap=32, unexplained=0)


def test_rss_that_climbs_with_a_flat_heap_names_the_pins(record_once):
    recording = record_once(program("aligned_holes"), compare=False)
    if int(recording.result.stdout) < 48 * MIB:
        pytest.skip("not applicable: this glibc reuses the holes that aligned blocks leave")
    parts = parts_of(recording)
    free = parts["allocator_free"]
    assert growing(parts) == {"allocator_free"}
    assert free["bytes"] > 0.9 * free["rss_bytes"] and parts["heap_live"]["bytes"] < 2 * MIB
    line = line_of("aligned_holes.c", "pin")
    assert free["pins"][0]["line"] == line and 0.7 * free["bytes"] < free["pins"][0]["pinned_bytes"] <= free["bytes"]
    assert f"main at aligned_holes.c:{line}" in text_of(recording)


def test_pins_are_named_when_the_holes_come_after_the_peak(record_once):
    recording = record_once(program("sparse_heap"), compare=False)
    parts = parts_of(recording)
    assert_sizes(parts, heap_live=64, allocator_free=0, mmap=16)
    pin = parts["allocator_free"]["pins"][0]
    assert pin["line"] == line_of("sparse_heap.c", "pin") and pin["blocks"] > 800 and pin["pinned_bytes"] > 50 * MIB
    assert_sizes(parts_of(recording, "--from", "freed"), heap_live=0, allocator_free=64, mmap=0)
    assert parts_of(recording, "--to", "full")["allocator_free"]["pins"] == []


def test_what_jemalloc_keeps_is_allocator_free(record_once):
    jemalloc = ctypes.util.find_library("jemalloc") or pytest.skip("jemalloc is missing: apt-get install libjemalloc2")
    kept, returned = (record_once(program("sparse_heap"), compare=False,
                                  env={"LD_PRELOAD": jemalloc, "MALLOC_CONF": f"dirty_decay_ms:{decay}"})
                      for decay in (-1, 0))
    parts = parts_of(kept, "--from", "freed")
    assert_sizes(parts, heap_live=0, mmap=0, unexplained=0)
    assert 64 * MIB <= parts["allocator_free"]["bytes"] < 80 * MIB
    assert parts_of(returned, "--from", "freed")["allocator_free"]["bytes"] < 16 * MIB
    assert [advice["rule"] for advice in kept.report("rss")["advice"]] == ["jemalloc-decay"], "and none of glibc's"


@pytest.mark.slow
def test_reserved_resident_and_file_backed_are_apart(record_once):
    with open("sparse", "wb") as file:
        file.truncate(2 * GIB)
    recording = record_once(program("vast_mappings"), "sparse", compare=False)
    parts = parts_of(recording)
    assert_sizes(parts, mmap=16, heap_live=0, unexplained=0)
    assert parts["mmap"]["reserved_bytes"] == 8 * GIB
    # The kernel may drop some of the file's pages, and counts a file in tmpfs as shared memory.
    of_file = parts["file"]["bytes"] + parts["shared"]["bytes"]
    assert 0.98 * int(recording.result.stdout) - 24 * MIB < of_file < 2 * GIB + 8 * MIB
    assert "of 8.0 GiB reserved" in text_of(recording)
    assert run(MEMTRACK, "leaks", recording.path, "--fail-on-leak").returncode == 0


def assert_has_mappings_of_syscall(recording):
    assert [recording.counts("raw_mmap.c", marker) for marker in ("small", "moved", "kept")] == [
        (96, 0), (96, 0), (96, 96)]
    assert recording.functions(recording.site("raw_mmap.c", "kept")["stack_id"])[:2] == ["map_through_libc", "main"]


def test_mappings_made_through_syscall_have_stacks(record):
    assert_has_mappings_of_syscall(record(program("raw_mmap"), compare=False))


@pytest.mark.ptrace
def test_mappings_made_through_syscall_have_stacks_after_an_attach():
    assert_has_mappings_of_syscall(attach_until_exit([program("raw_mmap")])[0])


def test_a_raw_system_call_is_unexplained_and_has_its_ranges(record):
    recording = record(program("raw_mmap"), "instruction", compare=False)
    parts = parts_of(recording)
    assert_sizes(parts, unexplained=48, mmap=0)
    assert growing(parts) == {"unexplained"}
    ranges = parts["unexplained"]["ranges"]
    addresses = [int(line) for line in recording.result.stdout.split()]
    covered = [address for address in addresses if any(span["start"] <= address < span["end"] for span in ranges)]
    assert len(covered) >= len(addresses) - 3
    assert sum(span["bytes"] for span in ranges) == pytest.approx(48 * MIB, abs=2 * MIB)
    assert f"{ranges[0]['start']:#x}-{ranges[0]['end']:#x}" in text_of(recording)


def test_threads_that_start_during_a_sample_do_not_hide_the_others(record_once):
    recording = record_once(program("hunts/never_joined"))
    assert recording.value("SELECT max(stacks) FROM memory") > 8 * MIB
    assert recording.value(f"SELECT count(*) FROM memory WHERE unexplained > stacks + {MIB}") == 0


def test_a_worker_that_dirties_inherited_pages(record_once):
    recording = record_once(program("dirtying_worker"), compare=False)
    reader, writer = (parts_of(recording, "--pid", pid) for pid in recording.result.stdout.split())
    assert_sizes(reader, copy_on_write=0, earlier=96, heap_live=0, unexplained=0)
    assert (growing(reader), growing(writer)) == (set(), {"copy_on_write"})
    copied = writer["copy_on_write"]["bytes"]
    assert 40 * MIB < copied < 50 * MIB
    assert_sizes(writer, earlier=96 - copied / MIB, heap_live=0, unexplained=0)

    report = recording.report("rss")
    assert sum(row["bytes"] for row in report["rows"]) > 3 * 96 * MIB
    assert report["tree"]["processes"] == 3 and (96 + 36) * MIB < report["tree"]["pss_bytes"] < (96 + 48 + 8) * MIB
    assert "(3 running)" in text_of(recording).replace("\n", " ")


def test_the_tree_goes_on_in_an_orphan(record_once):
    script = f"import os, time\nif not os.fork():\n time.sleep(0.5); kept = b'x' * {64 * MIB}; time.sleep(0.5)"
    recording = record_once(sys.executable, "-c", script, compare=False, complete=False)
    wait_until(recording.is_finished)
    tree = recording.report("rss")["tree"]
    assert tree["processes"] == 1 and 64 * MIB < tree["pss_bytes"] < 96 * MIB


def test_csv_has_the_same_figures_and_an_empty_window_says_so(record_once):
    recording = record_once(program("zero_pages"))
    rows = csv.DictReader(io.StringIO(text_of(recording, "--csv")))
    assert {row["part"]: int(row["bytes"]) for row in rows} == {
        name: row["bytes"] for name, row in parts_of(recording).items()}
    assert "No sample" in text_of(recording, "--to", "1ms")
    refusal = run(MEMTRACK, "rss", recording.path, "--heap", "malloc")
    assert refusal.returncode == 2 and "all of a process" in refusal.stderr


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch")
@pytest.mark.parametrize("command", ["train_mlp.py 300 --leak", "train_mlp.py 300", "resnet18.py 60"])
def test_pytorch_is_explained_and_its_tearing_down_is_no_fragmentation(record_once, command):
    script, *arguments = command.split()
    recording = record_once(sys.executable, WORKLOADS / script, *arguments, compare=False, timeout=300)
    report = recording.report("rss")
    assert all(row["bytes"] < 0.05 * row["rss_bytes"] for row in report["rows"] if row["part"] == "unexplained")
    parts = parts_of(recording)
    assert parts["heap_live"]["bytes"] > (200 if "--leak" in arguments else 50) * MIB
    if "--leak" not in arguments:
        assert report["advice"] == []


def test_jemallocs_own_statistics_are_shown(record):
    recording = record(program("caches"), 100, flags=["--allocator=jemalloc"])
    (figures,) = (row["jemalloc"] for row in recording.rows("rss") if row["jemalloc"])
    assert 1000 << 16 <= figures["allocated"] <= figures["active"] < 100 * MIB
    assert "jemalloc counted" in output_of(MEMTRACK, "rss", recording.path)
    assert record(program("caches"), 30).value("SELECT count(*) FROM jemalloc") == 0
