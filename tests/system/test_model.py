"""Random schedules of many threads, against the account that the program keeps itself."""

from collections import Counter

import pytest
from harness import program

OWN_ALLOCATIONS = """SELECT tid, heap, address, size, freed_ms IS NULL FROM allocations
    WHERE stack_id IN (SELECT stack_id FROM stack_frames WHERE function = 'work')"""


@pytest.mark.parametrize("seed, clock", enumerate(["default", "counter"] * 2))
def test_every_allocation_and_its_fate_are_as_the_program_says(record, seed, clock):
    recording = record(program("random_schedule"), seed, env={"MEMTRACK_CLOCK": clock}, compare=False)
    model = Counter((int(tid), heap, int(address), int(size), int(is_live))
                    for tid, heap, address, size, is_live in map(str.split, recording.result.stdout.splitlines()))
    assert model.total() > 10000 and Counter(recording.table(OWN_ALLOCATIONS)) == model

    rows = recording.rows("hotspots", "--under", "work")
    for heap in ("malloc", "mmap"):
        sizes = [size for _, home, _, size, _ in model.elements() if home == heap]
        assert [sum(row[key] for row in rows if row["heap"] == heap) for key in ("allocs", "bytes")] == [
            len(sizes), sum(sizes)]
    assert recording.value("SELECT sum(earlier_frees) FROM heaps WHERE heap = 'malloc'") == 0
