"""held_objects.py SHAPE COUNT: makes that many objects, and prints the seconds that a full collection takes.

It then wakes each millisecond until it is sent a line, and prints the longest time for which it did not run.
"""

from __future__ import annotations

import gc
import select
import sys
import time

FLOATS = 8


class Session:
    def __init__(self, number: int) -> None:
        self.samples = [number + step / FLOATS for step in range(FLOATS)]


class Link:
    def __init__(self, previous: Link | None) -> None:
        self.previous = previous
        self.next: Link | None = None
        if previous:
            previous.next = self


def sessions(count: int) -> object:
    return [Session(number) for number in range(count // (FLOATS + 2))]


def linked_list(count: int) -> object:
    last = None
    for _ in range(count):
        last = Link(last)
    return last


def longest_gap() -> float:
    longest, last = 0.0, time.perf_counter()
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    return longest


gc.disable()
KEPT = {"sessions": sessions, "linked list": linked_list}[sys.argv[1]](int(sys.argv[2]))
start = time.perf_counter()
gc.collect()
print(time.perf_counter() - start, flush=True)
print(longest_gap(), flush=True)
