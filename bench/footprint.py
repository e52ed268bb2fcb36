"""What one recording costs in memory and disk, and how long each report on it takes."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measure import MEGABYTE, TIMEOUT_S, Bench, print_table, timed

POLL_S = 0.002
KIB = 1024
REPORTS = [
    ["summary"],
    ["hotspots"],
    ["hotspots", "--by", "module"],
    ["hotspots", "--by", "stack"],
    ["hotspots", "--under", "libdnnl*"],
    ["hotspots", "--from", "500ms"],
    ["leaks"],
    ["peak"],
    ["peak", "--from", "500ms"],
    ["modules"],
    ["sql", "SELECT count(*), sum(size) FROM allocations"],
]


def read_proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def status_bytes(pid: int, *keys: str) -> int:
    fields = (line.split() for line in read_proc(pid, "status").splitlines())
    return sum(int(field[1]) * KIB for field in fields if field[0].rstrip(":") in keys)


def peak_memory(command: list[str]) -> tuple[int, int]:
    """Samples the program's anonymous and shared memory, and the daemon's resident peak, until the command ends."""
    program = daemon = 0
    deadline = time.monotonic() + TIMEOUT_S
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and time.monotonic() < deadline:
            children = read_proc(process.pid, f"task/{process.pid}/children").split()
            for pid in [process.pid, *map(int, children)]:
                if read_proc(pid, "comm") == "memtrackd\n":
                    daemon = max(daemon, status_bytes(pid, "VmHWM"))
                else:
                    program = max(program, status_bytes(pid, "RssAnon", "RssShmem"))
            time.sleep(POLL_S)
        process.kill()
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return program, daemon


def run(bench: Bench, name: str, command: list[str]) -> None:
    pairs = [(peak_memory(command), peak_memory(bench.traced(command))) for _ in range(bench.runs)]
    added = median(traced[0] for _, traced in pairs) - median(bare[0] for bare, _ in pairs)
    rows = [
        ["The file", f"{bench.recording.stat().st_size / MEGABYTE:.1f} MB"],
        ["The daemon's peak resident memory", f"{median(traced[1] for _, traced in pairs) / MEGABYTE:.0f} MB"],
        ["Added to the program's anonymous and shared peak", f"{added / MEGABYTE:.1f} MB"],
    ]
    for report, *arguments in REPORTS:
        query = bench.memtrack(report, str(bench.recording), *arguments)
        seconds = median(timed(query)[0] for _ in range(bench.runs))
        rows.append([f"memtrack {' '.join([report, *arguments])}", f"{seconds:.2f} s"])
    print_table([name, "Median"], rows)
