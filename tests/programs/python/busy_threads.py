"""Threads make, run and free code all the time. For each line of input, says "stepped" once each has run more."""

import ctypes
import sys
import threading
import time

THREADS = 8
SOURCE = "\n\ndef made(): libc.free(libc.malloc(700001))\nmade()"
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
steps = [0] * THREADS
is_over = threading.Event()


def work(number):
    while not is_over.is_set():
        exec(compile(SOURCE, "made.py", "exec"), {"libc": libc})
        steps[number] += 1
        time.sleep(0.001)


threads = [threading.Thread(target=work, args=(number,)) for number in range(THREADS)]
for thread in threads:
    thread.start()
print("waiting", flush=True)
for _ in sys.stdin:
    goals = [count + 10 for count in steps]
    while any(count < goal for count, goal in zip(steps, goals)):
        time.sleep(0.01)
    print("stepped", flush=True)
is_over.set()
