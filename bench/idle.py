"""What idle processes cost the daemon: whether all are recorded, its memory for each, and its processor time."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from footprint import read_proc, status_bytes
from measure import TIMEOUT_S, Bench, print_table, timed

CROWDS = [100, 800]
SETTLE_S = 5
WATCH_S = 30  # the longest that an idle process goes without a sample
POLL_S = 0.2
KILOBYTE = 1000


@dataclass(frozen=True)
class Cost:
    recorded: int
    complete: bool
    resident: int
    peak: int
    share_of_core: float


def children_named(pid: int, name: str) -> list[int]:
    children = map(int, read_proc(pid, f"task/{pid}/children").split())
    return [child for child in children if read_proc(child, "comm") == f"{name}\n"]


def processor_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def wait_for_sleepers(front: int, count: int) -> list[int]:
    deadline = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline:
        time.sleep(POLL_S)
        sleepers = [pid for shell in children_named(front, "sh") for pid in children_named(shell, "sleep")]
        if len(sleepers) == count:
            return sleepers
    raise SystemExit(f"{count} processes could not be started; raise ulimit -u")


def measure(bench: Bench, count: int) -> Cost:
    script = f"for _ in $(seq {count}); do sleep {TIMEOUT_S} & done; wait"
    with subprocess.Popen(bench.traced(["sh", "-c", script], "--quiet")) as front:
        sleepers = wait_for_sleepers(front.pid, count)
        (daemon,) = children_named(front.pid, "memtrackd")
        time.sleep(SETTLE_S)
        before = processor_seconds(daemon)
        time.sleep(WATCH_S)
        share_of_core = (processor_seconds(daemon) - before) / WATCH_S
        resident, peak = status_bytes(daemon, "VmRSS"), status_bytes(daemon, "VmHWM")
        for pid in sleepers:
            os.kill(pid, signal.SIGTERM)
        front.wait(TIMEOUT_S)
    report = json.loads(timed(bench.memtrack("summary", str(bench.recording), "--json", "--top", "0"))[1])
    recorded = {row["pid"] for row in report["rows"] if row["command"].startswith("sleep")}
    return Cost(len(recorded), report["complete"], resident, peak, share_of_core)


def run(bench: Bench) -> None:
    alone = measure(bench, 1)
    rows = []
    for count in CROWDS:
        cost = measure(bench, count)
        rows.append([str(count), str(cost.recorded), str(cost.complete),
                     f"{(cost.resident - alone.resident) / (count - 1) / KILOBYTE:.0f} KB",
                     f"{(cost.peak - alone.peak) / (count - 1) / KILOBYTE:.0f} KB", f"{cost.share_of_core:.2%}"])
    print_table(["Idle processes", "Recorded", "Complete", "The daemon's memory for each", "At its peak",
                 "Its share of a core"], rows)
