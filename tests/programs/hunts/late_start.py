"""A service works cleanly for nine tenths of its run. Then its database goes away, and it queues every write.

Right answer: 57 MiB keeps growing at the marked line.
"""

import time

REQUESTS = 1500
unsent = []


def store(request):
    row = request.to_bytes(4, "little") * 100_000  # /* @allocates */
    if request >= REQUESTS * 0.9:
        unsent.append(row)


for request in range(REQUESTS):
    store(request)
    time.sleep(0.001)
