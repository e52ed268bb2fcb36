"""For scripts whose resident memory must be sampled before they end, however seldom the daemon gets to it."""

import os
import select
import sys


def work_until_told(step):
    """Says "waiting", calls `step` until standard input is closed, and prints the RSS in bytes."""
    print("waiting", file=sys.stderr, flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        for _ in range(100):
            step()
    with open("/proc/self/statm") as statm:
        print(int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
