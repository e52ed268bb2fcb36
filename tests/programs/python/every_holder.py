"""Keeps some memory in each kind of place, says "ready", and waits for a line. $SECRET is its data."""

import atexit
import contextvars
import enum
import functools
import json
import os
import queue
import sys
import threading
import types

from holder_library import SESSIONS, Features, bounded

SECRET = os.environ.pop("SECRET")


def pile():
    return [bytes(1000) for _ in range(300)]


class Model:
    registry = pile()

    def __init__(self):
        self.history = pile()

    def predict(self, recent=pile()):
        pass


class Slotted:
    __slots__ = ("small", "table")

    def __init__(self):
        self.table = pile()


class Plain:
    pass


def make_counter():
    seen = pile()

    def count():
        return len(seen)
    return count


def lookup(key, fallback=None, memo=pile(), *, index=pile()):
    pass


def produce():
    backlog = pile()
    yield len(backlog)


@types.coroutine
def pause():
    yield


async def serve():
    inbox = pile()
    await pause()
    return inbox


async def stream():
    chunks = pile()
    yield len(chunks)


def handle():
    payload = bytes(60_000)
    raise NOT_READY from None
    return payload


def fail():
    try:
        handle()
    except RuntimeError:
        pass


def work(started):
    scratch = pile()
    started.release()
    threading.Event().wait()
    return scratch


def make_chain(length):
    head = Plain()
    head.cargo = pile()
    for _ in range(length):
        link = Plain()
        link.next = head
        head = link
    return head


def wait(borrowed, shared):
    for _ in pile():
        print("ready", flush=True)
        if not sys.stdin.readline():
            return


def train():
    losses = pile()
    wait(losses, model.history)


SESSIONS += pile()
Features().scale(1)
Features.defaults()
for number in range(300):
    bounded(number)
model = Model()
with_dict = Model()
vars(with_dict)
slotted = Slotted()
counter = make_counter()
pile.results = pile()
callback = Model().predict
atexit.register(len, pile())
task = functools.partial(print, pile())
größe = pile()
重み = pile()

generator = produce()
next(generator)
coroutine = serve()
coroutine.send(None)
asynchronous_generator = stream()
try:
    asynchronous_generator.asend(None).send(None)
except StopIteration:
    pass

NOT_READY = RuntimeError()
for number in range(5):
    fail()

LOCAL = threading.local()
LOCAL.items = pile()
REQUEST = contextvars.ContextVar(SECRET)
REQUEST.set(pile())
CHAIN = make_chain(200)

TOKENS = {SECRET: pile(), "value": SECRET, sys.intern(SECRET + "_interned"): pile()}
settings = Plain()
settings.__dict__.update({key: pile() for key in json.loads(f'["{SECRET}_from_json"]')})
accounts = Plain()
for number in range(300):
    setattr(accounts, f"{SECRET}_{number}", pile() if number == 0 else None)
options = Plain()
setattr(options, SECRET + "_option", pile())
Colours = enum.Enum("Colours", {SECRET + "_member": Plain()})
Colours[SECRET + "_member"].value.shades = pile()
JOBS = queue.SimpleQueue()
for job in pile():
    JOBS.put(job)

# This is how IPython keeps the result of a cell.
_oh = Out = {1: bytes(1_250_000)}
_1 = Out[1]

workers_started = threading.Semaphore(0)
for number in range(3):
    threading.Thread(target=work, args=[workers_started], daemon=True, name=SECRET).start()
    workers_started.acquire()
train()
