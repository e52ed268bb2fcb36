"""Compares a snapshot of tests/programs/native/known_chunks.c with the sizes that the program prints."""

from collections import Counter

from snapshotting import Target

THREADS = 3


def size_class(size):
    if size <= 1024:
        return f"malloc {size} B"
    limit = 1 << size.bit_length()
    unit, name = (1 << 10, "KiB") if limit <= 1 << 20 else (1 << 20, "MiB")
    return f"malloc {limit // unit // 2}-{limit // unit} {name}"


def chunk_counts(snapshot):
    rows = snapshot.rows("objects", "--top", 0)
    return Counter({row["type"]: row["count"] for row in rows if row["type"].startswith("malloc")})


def chunks_and_truth(*command, **options):
    """How many blocks of each size class were found, how many there are, and the snapshot."""
    with Target(*command, word="waiting", **options) as target:
        truth = Counter(size_class(int(size)) for size in target.text().split()[:-1])
        snapshot = target.snapshot()
    return chunk_counts(snapshot), truth, snapshot


def assert_exact_chunks(*command, **options):
    found, truth, _ = chunks_and_truth(*command, **options)
    assert sum(truth.values()) > 3000
    assert not truth - found
    # The loader allocates a table for each thread's variables.
    assert sum((found - truth).values()) <= THREADS, found - truth
