"""Each workload bare, under memtrackd and under heaptrack, interleaved. Time runs until the recording is closed."""

from __future__ import annotations

import json
import sys
from statistics import median

from measure import Bench, print_table, timed


def count_allocations(bench: Bench) -> int:
    """A figure from a recording that lost anything would mean nothing."""
    report = json.loads(timed(bench.memtrack("summary", str(bench.recording), "--json"))[1])
    if not report["complete"]:
        sys.exit(f"the recording is incomplete: {report['warnings']}")
    return sum(row["allocs"] for row in report["rows"])


def compare(bench: Bench, name: str, command: list[str]) -> list[str]:
    expected = timed(command)[1]
    samples: dict[str, list[float]] = {"bare": [], "memtrack": [], "heaptrack": []}
    for _ in range(bench.runs):
        under_heaptrack = ["heaptrack", "-o", str(bench.scratch / "heaptrack"), *command]
        for tool, full_command in zip(samples, (command, bench.traced(command), under_heaptrack)):
            seconds, output = timed(full_command)
            if expected not in output:
                sys.exit(f"{name} printed something else under {tool}:\n{output}")
            samples[tool].append(seconds)
    bare, ours, theirs = (median(times) for times in samples.values())
    return [
        name,
        f"{count_allocations(bench):,}",
        f"{bare:.2f} s",
        f"{ours:.2f} s, {ours / bare:.2f}x",
        f"{theirs:.2f} s, {theirs / bare:.2f}x",
        f"{(ours - bare) / (theirs - bare):.2f}",
    ]


def run(bench: Bench, workloads: dict[str, list[str]]) -> None:
    print_table(
        ["Workload", "Allocations", "Bare", "memtrack", "heaptrack", "Share of heaptrack's added time"],
        [compare(bench, name, command) for name, command in workloads.items()],
    )
