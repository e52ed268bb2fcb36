"""What a long or a large run costs: a billion events, ten million live blocks, and ten times the events."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from footprint import read_proc, status_bytes
from measure import MEGABYTE, Bench, print_table, timed

POLL_S = 0.005
LONG_TIMEOUT_S = 3600
BILLION = 1_000_000_000
CAP_BYTES = 100_000_000
EVENTS_PER_LEAK = 1_000_000
LIVE_BLOCKS = 10_000_000
CHURN_ALLOCATIONS = 5_000_000
REPORTS = ["summary", "leaks", "growth", "hotspots", "peak", "modules", "rss"]


@dataclass(frozen=True)
class Sample:
    resident: int
    peak: int
    disk: int


def size_on_disk(path: Path) -> int:
    total = 0
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            total += Path(f"{path}{suffix}").stat().st_size
    return total


def watch(bench: Bench, command: list[str], *flags: str) -> list[Sample]:
    """Records the command, and samples the daemon and its file until it ends."""
    samples = []
    deadline = time.monotonic() + LONG_TIMEOUT_S
    with subprocess.Popen(bench.traced(command, "--quiet", *flags), stdout=subprocess.DEVNULL) as front:
        while front.poll() is None and time.monotonic() < deadline:
            children = map(int, read_proc(front.pid, f"task/{front.pid}/children").split())
            memory = [(status_bytes(pid, "VmRSS"), status_bytes(pid, "VmHWM")) for pid in children
                      if read_proc(pid, "comm") == "memtrackd\n"]
            resident, peak = max(memory or [(0, 0)])
            samples.append(Sample(resident, peak, size_on_disk(bench.recording)))
            time.sleep(POLL_S)
        front.kill()
    if front.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {front.returncode}")
    return samples


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:.1f} MB"


def billion_events(bench: Bench) -> None:
    start = time.perf_counter()
    samples = watch(bench, [str(bench.build / "bench/slow_leak"), str(BILLION)], f"--max-size={CAP_BYTES}")
    seconds = time.perf_counter() - start
    report_seconds, output = timed(bench.memtrack("leaks", str(bench.recording), "--json"))
    report = json.loads(output)
    first = report["rows"][0]
    fifths = [samples[len(samples) * part // 5:len(samples) * (part + 1) // 5] for part in range(5)]
    print_table([f"{BILLION:,} events under a cap of {megabytes(CAP_BYTES)}", "One run"], [
        ["Time", f"{seconds:.0f} s"],
        ["The daemon's resident memory in each fifth of it",
         ", ".join(megabytes(median(sample.resident for sample in fifth)) for fifth in fifths)],
        ["Its peak", megabytes(max(sample.peak for sample in samples))],
        ["The most that the file and its log took", megabytes(max(sample.disk for sample in samples))],
        ["The first row of `memtrack leaks`", f"{first['blocks']:,} {first['kind']} in {first['function']}"],
        ["Blocks that the program lost", f"{BILLION // EVENTS_PER_LEAK:,}"],
        ["Complete", str(report["complete"])],
        ["Time of that report", f"{report_seconds:.3f} s"],
    ])


def live_blocks(bench: Bench) -> None:
    rows = []
    for name, scans in (("With --no-scan", False), ("With the scan at exit", True)):
        flags = [] if scans else ["--no-scan"]
        samples = watch(bench, [str(bench.build / "bench/live_list"), str(LIVE_BLOCKS)], *flags)
        most = max(sample.peak for sample in samples)
        rows.append([name, megabytes(most), f"{most / LIVE_BLOCKS:.1f} B"])
    print_table([f"{LIVE_BLOCKS:,} live blocks", "The daemon's peak", "For each block"], rows)


def scaling(bench: Bench) -> None:
    sizes = [CHURN_ALLOCATIONS, 10 * CHURN_ALLOCATIONS]
    times: dict[str, dict[int, list[float]]] = {name: {size: [] for size in sizes} for name in ["recording", *REPORTS]}
    for _ in range(bench.runs):
        for size in sizes:
            command = bench.traced([str(bench.build / "bench/churn"), "1", str(size), "32"])
            times["recording"][size].append(timed(command)[0])
            for name in REPORTS:
                times[name][size] += [timed(bench.memtrack(name, str(bench.recording)))[0] for _ in range(5)]
    rows = []
    for name, by_size in times.items():
        few, many = (median(by_size[size]) for size in sizes)
        rows.append([name, f"{few:.4f} s", f"{many:.4f} s", f"{many / few:.2f}x"])
    print_table(["churn", *(f"{2 * size:,} events" for size in sizes), "Ratio"], rows)


PARTS = {"billion events": billion_events, "live blocks": live_blocks, "scaling": scaling}
