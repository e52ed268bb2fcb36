"""Each of five threads builds one batch and drops it. The mimalloc that is linked into Arrow keeps the pages.

Right answer: nothing leaks. About 75 to 125 MiB is free, and kept by Arrow's mimalloc, not by glibc.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

pool = pa.mimalloc_memory_pool()


def count_rows():
    columns = [pa.repeat(7, 100_000, memory_pool=pool) for _ in range(100)]  # /* @allocates */
    return sum(map(len, columns))


executors = [ThreadPoolExecutor(max_workers=1) for _ in range(5)]
for executor in executors:
    executor.submit(count_rows).result()
    time.sleep(0.3)
