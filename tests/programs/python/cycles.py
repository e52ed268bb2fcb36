"""Frees memory in several ways, of which only some are the cycle collector's doing."""

import ctypes
import gc
import os
import sys
import threading
import warnings

libc = ctypes.CDLL(None)  # its calls release the GIL
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
ROUNDS, SIZE = 50, 100000


class Cycle:
    def __init__(self, payload):
        self.payload = payload
        self.itself = self


class Finalized(Cycle):
    def __del__(self):
        self.payload()


def make_garbage():
    for _ in range(ROUNDS):
        Cycle(bytes(SIZE))  # /* @garbage */
        Cycle([str(number) * 20 for number in range(100)])  # /* @small */


def free_in_time():
    for _ in range(ROUNDS):
        bytes(SIZE)  # /* @in_time */


def free_without_the_gil():
    for _ in range(ROUNDS):
        Finalized(lambda block=libc.malloc(SIZE): libc.free(block))  # /* @without_gil */


def collect_in_turns():
    def work():
        Cycle(bytes(SIZE))  # /* @in_turns */
        gc.collect()

    for _ in range(ROUNDS):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()


def work_during_a_collection():
    """Another thread's collection stands still in a finalizer, while this one frees blocks and forks."""
    has_begun, may_end = threading.Event(), threading.Event()

    def pause():
        bytes(SIZE)
        has_begun.set()
        may_end.wait()

    def collect():
        bytes(SIZE)
        Finalized(pause)
        gc.collect()

    sys.setswitchinterval(1000)  # the GIL changes hands only where a thread waits
    blocks = [bytes(SIZE) for _ in range(ROUNDS)]  # /* @bystander */
    thread = threading.Thread(target=collect)
    thread.start()
    has_begun.wait()
    blocks.clear()
    if not os.fork():
        free_in_time()
        os._exit(0)
    os.wait()
    may_end.set()
    thread.join()


if "--wait" in sys.argv:
    print("waiting", flush=True)
    sys.stdin.read(1)
warnings.simplefilter("ignore", DeprecationWarning)  # about a fork with threads
for step in (make_garbage, free_in_time, free_without_the_gil, collect_in_turns, work_during_a_collection):
    step()
    gc.collect()
gc.disable()
for _ in range(ROUNDS):
    Cycle(bytes(SIZE))  # /* @at_shutdown */
gc.enable()
