"""How long the leak scan takes, by the size of the heap and by the number of live blocks."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from statistics import median

from measure import Bench, print_table, timed

GIB = 1 << 30
SHAPES = [(1_000_000, 64), (3_000_000, 64), (10_000_000, 64), (1_000_000, 1024), (16_384, 65_536)]


def scan_once(bench: Bench, blocks: int, size: int) -> tuple[float, float]:
    """Returns the seconds for which the process stood still, and those of the whole scan."""
    bench.recording.unlink(missing_ok=True)
    timed(bench.traced([str(bench.build / "bench/live_heap"), str(blocks), str(size)]))
    with closing(sqlite3.connect(bench.recording)) as database:
        held_ms, took_ms = database.execute("SELECT held_ms, took_ms FROM scans").fetchone()
    return held_ms / 1000, took_ms / 1000


def run(bench: Bench) -> None:
    rows = []
    for blocks, size in SHAPES:
        samples = [scan_once(bench, blocks, size) for _ in range(bench.runs)]
        held, took = median(sample[0] for sample in samples), median(sample[1] for sample in samples)
        rows.append([f"{blocks:,} of {size:,} B", f"{held:.2f} s", f"{took:.2f} s",
                     f"{took / (blocks * size / GIB):.2f} s", f"{took / blocks * 1e9:,.0f} ns"])
    print_table(["Live blocks", "Stopped for", "Whole scan", "For each GiB", "For each block"], rows)
