"""Makes objects of every kind that a snapshot reads, and writes the collector's view of its heap to truth.txt.

A line has an object's address, module, type and referents, with tabs between. Arguments are more modules to import.
"""

import abc
import array
import asyncio
import collections
import contextvars
import dataclasses
import datetime
import enum
import functools
import gc
import importlib
import io
import os
import sys
import time
import types
import weakref


class Meta(abc.ABCMeta):
    pass


class Plain(metaclass=Meta):
    def __init__(self, attributes=3):
        for index in range(attributes):
            setattr(self, f"a{index}", [index])

    def method(self):
        return super().__repr__

    class Größe:
        pass


class Slots:
    __slots__ = ("first", "unset", "__weakref__")

    def __init__(self):
        self.first = [1]


class SlotsAndDict(Plain):
    __slots__ = ("extra",)


@dataclasses.dataclass
class Record:
    name: str
    tags: list = dataclasses.field(default_factory=list)


class Colour(enum.Enum):
    RED = (1, 2)


def instances():
    yield from (Plain(), Plain(40), Plain.Größe(), Slots(), Record("x" * 9), Plain().method, Plain().method())
    both, with_dict, replaced, shrunk = SlotsAndDict(), Plain(), Plain(), Plain()
    both.extra = [2]
    replaced.__dict__ = {"other": [3]}
    del shrunk.a1
    yield from (both, with_dict, vars(with_dict), replaced, shrunk, vars(Plain()), vars(Plain(5)).copy())
    arguments = {int: 10 ** 30, float: 1, str: "é" * 5, bytes: 9, tuple: [[1], [2]], list: [[1]], dict: {(1, 2.5): []},
                 set: [0.5], bytearray: 99, OSError: [], collections.OrderedDict: {1.5: []}, collections.deque: [[]],
                 types.ModuleType: "name"}
    for base, argument in arguments.items():
        instance = type(f"Own{base.__name__}", (base,), {})(argument)
        instance.attribute = [base]
        yield instance


def containers():
    for length in (0, 1, 5, 70, 1000):
        items = [index + 0.5 for index in range(length)]
        yield from (kind(items) for kind in (list, tuple, set, frozenset, collections.deque, dict.fromkeys))
        yield collections.OrderedDict((item, [item]) for item in items)
        yield collections.defaultdict(Plain, {str(item): [] for item in items})
    shrunk = [[[] for _ in range(200)], collections.deque([] for _ in range(300)),
              {index / 3: [] for index in range(200)}, {index / 7 for index in range(200)}]
    for _ in range(90):
        shrunk[0].pop(), shrunk[1].popleft(), shrunk[1].pop(), shrunk[2].popitem(), shrunk[3].pop()
    yield from shrunk
    table, row = {0.25: []}, [[], []]
    yield from (table.keys(), table.items(), iter(table), iter(table.items()), iter(table.values()), iter({0.75}),
                iter(row), reversed(row), iter(tuple(row)), reversed(tuple(row)), enumerate(row), zip(row, row),
                map(Plain, row), filter(Plain, row), iter(Plain, row), types.MappingProxyType(table), slice(row, row),
                row.append, row.__len__, datetime.datetime.now())
    yield from (time.gmtime(), os.stat("."), collections.namedtuple("Pair", "a b")([], []), range(10 ** 20, 10 ** 21))
    yield from (array.array("d", range(999)), memoryview(bytearray(999))[5:], io.BytesIO(bytes(999)))
    # The arrays of these begin like objects.
    yield from ([None, int], [str, float, bytes], [table, row, None, list], {"a": int}, collections.deque([float] * 9))
    lookalike = Plain.Größe()
    lookalike.kind = float
    yield vars(lookalike).copy()


def generator(argument):
    local = [argument]
    try:
        raise KeyError(local)
    except KeyError:
        for item in [[1], [2]]:
            yield lambda: (local, item)


async def waiter(future):
    local = [future]
    return local, await future


async def stream():
    yield [1]


def fail(argument):
    local = [argument]
    raise ValueError(local) from TypeError()


def callables():
    started, finished = generator([1]), generator([2])
    yield from (generator([0]), started, next(started), finished, list(finished), stream())
    try:
        fail([3])
    except ValueError as error:
        yield error
    for size in (None, 4):
        cached = functools.lru_cache(size)(lambda number, other=[], *, named=[]: [number])
        yield [cached(number / 2) for number in range(9)], cached
    kept = Slots()
    yield from (kept, weakref.ref(kept, lambda _: 0), weakref.proxy(kept, lambda _: 0), weakref.WeakSet([kept]))
    yield from (functools.partial(fail, [1], argument=[2]), property(fail, fail), staticmethod(fail), classmethod(fail))
    context = contextvars.Context()
    yield context, [context.run(contextvars.ContextVar(str(index), default=[]).set, []) for index in range(200)]
    loop = asyncio.new_event_loop()
    future = loop.create_future()
    yield loop, future, loop.create_task(waiter(future))
    loop.run_until_complete(asyncio.sleep(0))


def numpy_arrays():
    numpy = sys.modules.get("numpy")
    if numpy:
        yield from (numpy.ones((99, 99))[3:], numpy.array([[], "x" * 9, 0.5], object), numpy.zeros(9, "O,f8"))


def write_truth(everything):
    seen = set(map(id, everything))
    with open("truth.txt", "w", encoding="utf-8") as file:
        for item in everything:
            referents = [] if item is everything or item is globals() else gc.get_referents(item)
            kind = type(item)
            print(id(item), kind.__module__, kind.__qualname__, *map(id, referents), sep="\t", file=file)
            for referent in referents:
                if id(referent) not in seen:
                    seen.add(id(referent))
                    everything.append(referent)


for name in sys.argv[1:]:
    importlib.import_module(name)
KEPT = [*instances(), *containers(), *callables(), *numpy_arrays()]
gc.collect()
gc.disable()
EVERYTHING = gc.get_objects()
write_truth(EVERYTHING)
DROPPED = [kind(index) for index in range(1000, 1050) for kind in (float, slice, lambda n: ([n], {"n": n}))]
del DROPPED
print("ready", flush=True)
sys.stdin.readline()
os._exit(0)
