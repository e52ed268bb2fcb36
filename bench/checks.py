"""The debug allocator on ResNet, beside Valgrind's Memcheck, which is so slow that it runs only once."""

from __future__ import annotations

import sys

from measure import Bench, print_table, timed
from peers import SCRIPT, medians


def run(bench: Bench) -> None:
    bare = [sys.executable, *SCRIPT]
    times = medians(bench, {"bare": bare, "memtrack --check": bench.traced(bare, "--check")})
    times["valgrind"] = timed(["valgrind", "--quiet", "--undef-value-errors=no", *bare])[0]
    print_table(["resnet18.py 10", "Median", "Times bare"],
                [[name, f"{seconds:.2f} s", f"{seconds / times['bare']:.2f}x"] for name, seconds in times.items()])
