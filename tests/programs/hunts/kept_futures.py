"""Results are used as they complete, but the list of futures keeps each one. Threads of the pool allocate them.

Right answer: 76 MiB keeps growing at the marked line.
The cause is that of https://github.com/python/cpython/issues/98467
"""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed


def download(number):
    time.sleep(0.01)
    return number.to_bytes(4, "little") * 50_000  # /* @allocates */


with ThreadPoolExecutor(max_workers=4) as executor:
    futures = [executor.submit(download, number) for number in range(400)]
    total = sum(len(future.result()) for future in as_completed(futures))
