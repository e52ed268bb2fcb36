"""Whether a replay predicts how much another allocator changes a program's peak RSS."""

from __future__ import annotations

import json
import shlex
import shutil
import sys
from statistics import median

from measure import MEGABYTE, WORKLOADS, Bench, print_table, timed

KIB = 1024
TOLERANCE = 0.15


def real_peak(bench: Bench, environment: str, command: list[str]) -> float:
    """Through GNU time, since a child's peak starts at its parent's size, and Python is larger than churn."""
    output = bench.scratch / "peak"
    timed(["time", "-f", "%M", "-o", str(output), "env", *shlex.split(environment), *command])
    return int(output.read_text()) * KIB


def compare(bench: Bench, name: str, command: list[str]) -> list[list[str]]:
    timed(bench.traced(command))
    report = json.loads(timed(bench.memtrack("replay", str(bench.recording), "--json", "--runs", str(bench.runs)))[1])
    plain = [row for row in report["rows"] if not row["settings"]]
    for row in plain:
        if row["failure"]:
            sys.exit(f"the replay of {name} with {row['allocator']} {row['failure']}")
    turns = [[real_peak(bench, row["environment"], command) for row in plain] for _ in range(bench.runs)]
    peaks = [median(samples) for samples in zip(*turns)]
    rows = []
    for row, peak in zip(plain[1:], peaks[1:]):
        real, replayed = peak - peaks[0], row["peak_rss_bytes"] - plain[0]["peak_rss_bytes"]
        error = abs(replayed - real) / peaks[0]
        rows.append([name, row["allocator"], f"{peaks[0] / MEGABYTE:.1f} MB", f"{real / MEGABYTE:+.1f} MB",
                     f"{replayed / MEGABYTE:+.1f} MB", f"{error:.1%}", "met" if error <= TOLERANCE else "missed"])
    return rows


def run(bench: Bench) -> None:
    if not shutil.which("time"):
        sys.exit("the benchmark of replay needs GNU time. On Debian: apt-get install time")
    workloads = {name: bench.workloads()[name] for name in ("churn 2 1500000 32", "sqlite3 with rows.sql")}
    workloads["train_mlp.py"] = [sys.executable, str(WORKLOADS / "train_mlp.py")]
    rows = [row for name, command in workloads.items() for row in compare(bench, name, command)]
    print_table(["Workload", "Allocator", "Real peak with glibc", "Real change", "Replayed change",
                 "Error, of that peak", f"Within {TOLERANCE:.0%}"], rows)
