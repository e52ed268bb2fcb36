"""A loop that is hot enough for the JIT, in two threads and then in a forked child."""

import os
import threading

ROUNDS = 10000


def join_texts(text):
    for index in range(ROUNDS):
        index = abs(index)
        joined = text + text  # /* @join */
    return joined


thread = threading.Thread(target=join_texts, args=["x" * 2000])
thread.start()
thread.join()
join_texts("x" * 2000)
# Before 3.13, join returns while the thread still exists, and fork would warn of it.
while len(os.listdir("/proc/self/task")) > 1:
    os.sched_yield()
if os.fork():
    os.wait()
else:
    join_texts("x" * 2000)
