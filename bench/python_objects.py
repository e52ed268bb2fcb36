"""What the sample of Python's objects costs, on code that does little but make them."""

from __future__ import annotations

import sys

from measure import WORKLOADS, Bench, print_table
from peers import medians

TARGET = 1.15
MODES: dict[str, list[str]] = {
    "--no-python-objects": ["--no-python-objects"],
    "defaults": [],
    "--python-objects --sample=64K": ["--python-objects", "--sample=64K"],
}


def run(bench: Bench) -> None:
    rows = []
    for workload in ("temporaries", "batches", "growth"):
        bare = [sys.executable, str(WORKLOADS / "objects.py"), workload]
        times = medians(bench, {"bare": bare, **{name: bench.traced(bare, *flags) for name, flags in MODES.items()}})
        rows.append([workload, f"{times['bare']:.2f} s", *(f"{times[name] / times['bare']:.2f}x" for name in MODES)])
    print_table(["objects.py", "Bare", *MODES], rows)
    print(f"The defaults should take at most {TARGET}x.")
