"""The debug allocator on ResNet, beside Valgrind's Memcheck, which is so slow that it runs only once."""

from __future__ import annotations

import subprocess
import sys
import time

from measure import Bench, print_table
from peers import SCRIPT, medians

PATIENCE = 50  # times bare


def describe_valgrind(command: list[str], bare_seconds: float) -> list[str]:
    start = time.perf_counter()
    prefix = ""
    try:
        subprocess.run(["valgrind", "--undef-value-errors=no", *command], capture_output=True, check=True,
                       timeout=PATIENCE * bare_seconds)
    except subprocess.TimeoutExpired:
        prefix = "over "
    seconds = time.perf_counter() - start
    return ["valgrind", f"{prefix}{seconds:.0f} s", f"{prefix}{seconds / bare_seconds:.0f}x"]


def run(bench: Bench) -> None:
    bare = [sys.executable, *SCRIPT]
    times = medians(bench, {"bare": bare, "memtrack --check": bench.traced(bare, "--check")})
    rows = [[name, f"{seconds:.2f} s", f"{seconds / times['bare']:.2f}x"] for name, seconds in times.items()]
    print_table(["resnet18.py 10", "Median", "Times bare"], [*rows, describe_valgrind(bare, times["bare"])])
