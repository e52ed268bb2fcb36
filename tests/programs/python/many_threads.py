"""Threads run the same functions at once, hand generators to each other, and make code that others run and free.
For each block, prints its size and the stack that Python itself reports."""

import ctypes
import gc
import json
import queue
import sys
import threading

THREADS, WAVES, ROUNDS = 32, 2, 25
libc = ctypes.CDLL(None)
sizes = iter(range(700001, 710001))
sizes_lock = threading.Lock()
stacks = {}
handed_on = queue.SimpleQueue()


def here():
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    with sizes_lock:
        size = next(sizes)
    stacks[size] = stack
    return size


def generator():
    libc.malloc(here())
    try:
        yield
    except ValueError:
        libc.malloc(here())
    else:
        libc.malloc(here())
    yield


def hand_on(name, blank_lines):
    scope = {"libc": libc, "here": here}
    exec(compile("\n" * blank_lines + f"def {name}(): libc.malloc(here())", f"{name}.py", "exec"), scope)
    started = generator()
    next(started)
    handed_on.put((started, scope[name]))


def work(number, everyone):
    everyone.wait()
    for step in range(ROUNDS):
        libc.malloc(here())
        hand_on(f"made_{number}_{step}", (number + step) % 9)
        resumed, function = handed_on.get()
        function()
        if step % 2:
            next(resumed)
        else:
            resumed.throw(ValueError)
        if step == number:
            gc.collect()


def main():
    hand_on("first", 0)  # so that each thread gets what another has made
    for _ in range(WAVES):
        everyone = threading.Barrier(THREADS)
        threads = [threading.Thread(target=work, args=(number, everyone)) for number in range(THREADS)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        getattr(sys, "_clear_internal_caches", gc.collect)()  # frees the ended threads' copies of the bytecode
    print(json.dumps(stacks))


if "--wait" in sys.argv:
    print("waiting", flush=True)
    sys.stdin.read(1)
main()
