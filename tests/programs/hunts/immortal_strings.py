"""Interns a new key for each request. In free-threaded CPython such a string is never freed, and is in its mimalloc.

Right answer: about 70 MiB of strings keeps growing at the marked line.
"""

import sys
import time


def route(request):
    return sys.intern(f"/users/{request:0>400}")  # /* @allocates */


for request in range(150_000):
    route(request)
    if request % 200 == 0:
        time.sleep(0.001)
