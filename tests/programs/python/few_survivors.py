"""Makes 100 MB of small objects, and keeps others that lie between them. With "batches", few exist at a time."""

import sys

from pacing import work_until_told


def parse(count):
    rows = []
    for number in range(count):
        rows.append(b"r" * (400 + number % 2))
        if number % 20 == 0:
            kept.append(b"k" * (400 + number % 2))  # /* @pin */


kept: list = []
batches = 25 if "batches" in sys.argv else 1
for _ in range(batches):
    parse(250_000 // batches)
work_until_told(lambda: bytearray(1000))
