"""Builds 200 MB of Arrow's arrays once, and drops them. With "release", it then tells the pool to give them back."""

import sys

import pyarrow as pa
from pacing import work_until_told

columns = [pa.repeat(1.5, 100_000) for _ in range(250)]  # /* @table */
del columns
if "release" in sys.argv:
    pa.default_memory_pool().release_unused()
work_until_told(lambda: bytearray(1000))
