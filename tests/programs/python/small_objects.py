"""Keeps known amounts of small objects: small_objects.py SCENARIO. It ends without freeing them."""

import ctypes
import json
import os
import sys
import threading
import tracemalloc

AMOUNT = 16 << 20  # that each marked line keeps
SMALL, MEDIUM, LARGE = 64, 448, 1024  # size classes of pymalloc and of mimalloc
HEADER = sys.getsizeof(b"")
KEPT = []


def slots(count):
    """A list that is long enough from the start, so that the marked lines allocate nothing but what they keep."""
    KEPT.append([None] * count)
    return KEPT[-1]


def keep(amount=AMOUNT):
    kept = slots(amount // SMALL)
    for index in range(len(kept)):
        kept[index] = bytes(SMALL - HEADER)  # /* @keep */


def alternate():
    small, medium = slots(AMOUNT // SMALL), slots(AMOUNT // MEDIUM + 1)
    large = slots(len(medium) // 8 + 1)
    for index in range(len(small)):
        small[index] = bytes(SMALL - HEADER)  # /* @small */
        len(bytes(MEDIUM - HEADER))  # /* @temporary */
        if index % 7 == 0:
            medium[index // 7] = bytes(MEDIUM - HEADER)  # /* @medium */
        if index % 56 == 0:
            large[index // 56] = bytes(LARGE - HEADER)  # /* @large */


def shrink():
    """Each read allocates a large block, and then cuts it down to a small one."""
    source, sink = os.pipe()
    kept = slots(10000)
    for index in range(len(kept)):
        os.write(sink, bytes(MEDIUM - HEADER))
        kept[index] = os.read(source, LARGE)  # /* @shrink */


def reuse():
    """Parsing leaves the free lists full of the dicts, lists and floats that the next request keeps."""
    body = json.dumps([{"value": [number / 3]} for number in range(1000)])
    for _ in range(600):
        for number in range(70):
            KEPT.append(({"value": [number / 3]}, str(number + 1000)))  # /* @reuse */
        json.loads(body)  # /* @parse */


def make_record(number):
    return {"value": number}  # /* @record */


def sift():
    """One line reuses its own dead dicts until one is kept, next to a line that makes many other temporaries."""
    for number in range(120000):
        record = make_record(1)
        if number % 3 == 0:
            KEPT.append(record)
        del record
        for _ in range(4):
            bytes(MEDIUM - HEADER)


def temporaries(number):
    return len([number + 0.5, number + 1.5, number + 2.5, (number, number)])


def trickle():
    """The free lists never overflow. Each float and tuple that is kept was first made as a temporary."""
    kept = slots(100000)
    for index in range(len(kept)):
        temporaries(1)
        kept[index] = (index / 3, None)  # /* @trickle */


def drop():
    keep()
    KEPT.clear()


def threads():
    """The objects of one group of threads are freed by another."""
    def run_all(function, *arguments):
        group = [threading.Thread(target=function, args=arguments) for _ in range(4)]
        for thread in group:
            thread.start()
        for thread in group:
            thread.join()

    run_all(keep, AMOUNT // 2)
    run_all(lambda: KEPT.pop().clear())
    run_all(keep, AMOUNT // 4)


def fork():
    keep()
    child = os.fork()
    if child:
        assert os.waitpid(child, 0)[1] == 0
    else:
        KEPT.clear()
        keep()


def traced():
    tracemalloc.start()
    keep(AMOUNT // 2)
    assert tracemalloc.get_traced_memory()[0] >= AMOUNT // 2
    tracemalloc.stop()
    keep(AMOUNT // 2)


def interpreters():
    import _testcapi
    code = "kept = [{'text': str(number)} for number in range(100000)]"
    thread = threading.Thread(target=keep)
    thread.start()
    assert _testcapi.run_in_subinterp(code) == 0
    thread.join()


def without_gil():
    """A timer's threads ask for large blocks with no GIL, while floats come off a full free list."""
    sigev_thread, monotonic, period_ns = 2, 1, 500000
    libc = ctypes.CDLL(None)
    timer = ctypes.c_void_p()
    event = (ctypes.c_long * 8)(LARGE, sigev_thread << 32, ctypes.cast(libc.PyMem_Malloc, ctypes.c_void_p).value)
    assert libc.timer_create(monotonic, event, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, period_ns, 0, period_ns), None) == 0
    places, pause = list(range(100)), [None] * 100000
    for _ in range(300):
        kept = slots(len(places))
        len([place / 3 for place in places * 20])
        for place in places:
            kept[place] = place / 7
        for _ in pause:
            pass
    assert libc.timer_delete(timer) == 0


def lose():
    """Blocks are lost, and large objects are held only through small ones. The lost blocks are small, because this
    Python's heap lies at low addresses, where ordinary integers would often seem to point into large ones."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype = None
    for _ in range(50):
        libc.malloc(701)
    KEPT.append([(bytes(LARGE - HEADER),) for _ in range(5000)])


def large_kinds():
    KEPT.append([("x" * (2000 + number), [None] * 501, bytearray(3001)) for number in range(1000)])


def on_request():
    """Each line of input names a function to call."""
    print("done", flush=True)
    for line in sys.stdin:
        eval(line)
        print("done", flush=True)


globals()[sys.argv[1]]()
os._exit(0)
