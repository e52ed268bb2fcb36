"""An lru_cache of 25 MiB and a deque of 15 MiB fill in the first quarter of the run, and then turn over."""

import collections
import functools
import time

recent = collections.deque(maxlen=10_000)


@functools.lru_cache(maxsize=250)
def render(page):
    return str(page % 10) * 100_000


for request in range(1000):
    render(request)
    render(request - request % 7)
    for event in range(40):
        recent.append({"request": request, "event": event, "scores": [float(score) for score in range(30)]})
    time.sleep(0.001)
