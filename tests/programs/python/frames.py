"""Allocates in many kinds of frame. For each block, prints its size and the stack that Python itself reports."""

import asyncio
import ctypes
import itertools
import json
import os
import sys
import threading

libc = ctypes.CDLL(None)  # its calls release the GIL
sizes = itertools.count(700001)
stacks = {}


def here():
    size, frame, stack = next(sizes), sys._getframe(1), []
    while frame:
        stack.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    stacks[size] = stack
    return size


def leaf():
    libc.malloc(here())


def same_callee_from_three_lines():
    leaf()
    leaf()
    for _ in range(3):
        leaf()


def generator():
    libc.malloc(here())
    yield
    leaf()
    yield from (libc.malloc(here()) for _ in range(2))


def resume_from_two_callers():
    running = generator()
    next(running)
    (lambda: list(running))()


async def coroutine():
    await asyncio.sleep(0)
    libc.malloc(here())


class Built:
    libc.malloc(here())

    def __init__(self):
        libc.malloc(here())

    def __del__(self):
        leaf()

    @property
    def value(self):
        return [libc.malloc(here()) for _ in range(2)]


def handler():
    try:
        raise ValueError
    except ValueError:
        leaf()
    finally:
        leaf()


def größe_測定_𝔘():
    leaf()


def freed_and_reused_code():
    for number in range(300):
        source = "\n" * (number % 7) + f"def made_{number}(): libc.malloc(here())\nmade_{number}()"
        scope = {"libc": libc, "here": here}
        exec(compile(source, f"made_{number}.py", "exec"), scope)
        scope.clear()


def long_module():
    exec(compile("x = 1\n" * 5000 + "leaf()\n" + "\n" * 400 + "x = 2\n" * 5000 + "leaf()", "long\udcff.py", "exec"))


def recurse(depth):
    return recurse(depth - 1) if depth else leaf()


def threads_without_the_gil():
    def work():
        for _ in range(100):
            leaf()
            libc.malloc(here())

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def main():
    for _ in range(40):  # enough for the interpreter to specialise the calls
        same_callee_from_three_lines()
        resume_from_two_callers()
        Built().value
        handler()
    asyncio.run(coroutine())
    größe_測定_𝔘()
    freed_and_reused_code()
    long_module()
    for depth in (500, 3, 499):
        recurse(depth)
    threads_without_the_gil()
    sys.stdout.flush()
    if os.fork():
        os.wait()
    else:
        stacks.clear()
        for _ in range(1000):
            next(sizes)
        same_callee_from_three_lines()
        threads_without_the_gil()
    print(json.dumps(stacks), flush=True)


if "--wait" in sys.argv:
    stacks.clear()
    print("waiting", flush=True)
    sys.stdin.read(1)
main()
