"""What a snapshot costs, by the number of objects, and how much of a training job it understands.

No other profiler reads holders from outside, so the yardstick is one full pass of Python's own collector.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import IO, Any, cast

from measure import WORKLOADS, Bench, print_table, timed

SHAPES = [(shape, millions * 1_000_000) for shape in ("sessions", "linked list") for millions in (1, 10, 30)]
KIB = 1024
TRAIN_AND_WAIT = f"""
import sys
sys.path.insert(0, {str(WORKLOADS)!r})
import train_mlp
history = []
train_mlp.train(100, 0, history)
print(flush=True)
input()
"""


@contextmanager
def python(*arguments: str) -> Iterator[tuple[int, IO[str], IO[str]]]:
    with subprocess.Popen([sys.executable, "-B", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as child:
        try:
            yield child.pid, cast(IO[str], child.stdin), cast(IO[str], child.stdout)
        finally:
            child.kill()


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])


def take(bench: Bench, pid: int) -> tuple[float, int, dict[str, Any]]:
    """Returns the seconds that a snapshot took, the reader's peak in bytes, and the report."""
    usage = bench.scratch / "usage"
    command = bench.memtrack("snapshot", str(pid), "-o", str(bench.recording), "--force", "--json")
    seconds, output = timed(["time", "--format=%M", f"--output={usage}", *command])
    return seconds, int(usage.read_text()) * KIB, json.loads(output)


def measure_shape(bench: Bench, shape: str, count: int) -> list[str]:
    with python(str(WORKLOADS / "held_objects.py"), shape, str(count)) as (pid, commands, answers):
        collection_seconds = float(answers.readline())
        before = resident_kib(pid)
        samples = [take(bench, pid) for _ in range(bench.runs)]
        rise = resident_kib(pid) - before
        print(file=commands, flush=True)
        pause = float(answers.readline())
    holder = samples[0][2]["rows"][0]["path"]
    if holder != "__main__.KEPT":
        sys.exit(f"the first holder of {shape} is {holder}")
    seconds = median(sample[0] for sample in samples)
    return [f"{count:,}, {shape}", f"{seconds:.2f} s", f"{seconds / collection_seconds:.1f}x",
            f"{seconds / count * 1e9:.0f} ns", f"{max(sample[1] for sample in samples) / count:.0f} B",
            f"{pause * 1000:.0f} ms", f"{rise} KiB"]


def measure_training(bench: Bench) -> list[str]:
    with python("-c", TRAIN_AND_WAIT) as (pid, _, answers):
        answers.readline()
        samples = [take(bench, pid) for _ in range(bench.runs)]
    (totals,) = samples[0][2]["snapshots"]
    return ["train_mlp.py", f"{median(sample[0] for sample in samples):.2f} s",
            f"{totals['understood_bytes'] / totals['anonymous_bytes']:.1%}"]


def run(bench: Bench) -> None:
    print_table(["Objects", "Snapshot", "Times gc.collect()", "For each", "Reader's memory for each", "Longest pause",
                 "Rise in RSS"], [measure_shape(bench, shape, count) for shape, count in SHAPES])
    print_table(["After", "Snapshot", "Anonymous RSS understood"], [measure_training(bench)])
