"""A snapshot's objects, references, retained sizes and garbage, compared with the truth from inside the process.

They run on the system's Python, and on conda-forge's if they are installed.
"""

import collections
import glob
import json
import os
import sys
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, output_of, program
from snapshotting import Target

pytestmark = pytest.mark.ptrace

ENVIRONMENTS = Path(os.environ.get("MEMTRACK_CONDA", "/nonexistent"))
PYTHONS = {"system": sys.executable}
PYTHONS.update((path.parents[1].name, str(path)) for path in sorted(ENVIRONMENTS.glob("python-*/bin/python")))
LISTER = BUILD / "tests/system/python_objects"
EVERY_KIND = SOURCE / "tests/programs/python/every_kind.py"

# All that the collector sees in an object of these types, or of a class of every_kind.py, must be a counted reference.
PRECISE = set("""
    list tuple dict set frozenset deque OrderedDict defaultdict type ABCMeta function method builtin_function_or_method
    method-wrapper cell property staticmethod classmethod partial ValueError KeyError traceback frame generator
    coroutine async_generator Future Task FutureIter ReferenceType weakref Context Token hamt hamt_bitmap_node
    hamt_array_node memoryview managedbuffer mappingproxy dict_keys dict_items dict_keyiterator dict_itemiterator
    list_iterator tuple_iterator set_iterator enumerate zip map filter slice struct_time stat_result getset_descriptor
    member_descriptor ContextVar _abc_data""".split())

Block = collections.namedtuple("Block", "role size module type count references")


@pytest.fixture(params=PYTHONS)
def python(request):
    return PYTHONS[request.param]


def parse_blocks(lines):
    blocks = {}
    for line in lines:
        role, address, size, module, name, *numbers = line.split("\t")
        count, *references = map(int, numbers or [0])
        blocks[int(address)] = Block(role, int(size), module, name, count, references)
    return blocks


def compare_with_collector(python, *modules, arguments=(), env=None):
    """Returns the blocks that a snapshot finds in every_kind.py, and the addresses of the objects that it knows of."""
    with Target(python, EVERY_KIND, *modules, env=env) as target:
        blocks = parse_blocks(output_of(LISTER, target.pid, *arguments).splitlines())
    objects = {address: block for address, block in blocks.items() if block.role == "object"}
    rows = [line.split("\t") for line in Path("truth.txt").read_text().splitlines()]
    truth = {int(address): (module, name, list(map(int, referents))) for address, module, name, *referents in rows}

    for address, (module, name, referents) in truth.items():
        found = objects.get(address)
        if not found:
            assert module != "__main__" and name not in ("list", "dict", "function", "float", "set"), (module, name)
            continue
        assert (found.module, found.type) == (module, name)
        is_interned_table = name == "dict" and len(referents) > 1000 and not found.references
        if (name in PRECISE or module == "__main__") and not is_interned_table:
            # An instance that has a dict leads to its values through that. The count of an immortal is not kept.
            near = found.references + [further for reference in found.references if reference in objects
                                       and objects[reference].type == "dict" != name
                                       for further in objects[reference].references]
            counted = [referent for referent in referents if referent in objects and objects[referent].count > 0]
            missing = collections.Counter(counted) - collections.Counter(near)
            assert not missing, (name, [objects[referent].type for referent in missing])

    found_counts = collections.Counter(reference for block in objects.values() for reference in block.references)
    assert [block.type for address, block in objects.items() if 0 <= block.count < found_counts[address]] == []
    return blocks, truth


def test_objects_and_references_are_those_that_the_collector_sees(python):
    blocks, truth = compare_with_collector(python)
    found = collections.Counter(block.type for block in blocks.values() if block.role == "object")
    known = collections.Counter(name for _, name, _ in truth.values())
    for name in ("list", "set", "function", "cell", "deque", "generator", "Plain", "Plain.Größe", "Ownstr", "Meta"):
        assert 0 < known[name] <= found[name] <= known[name] + 2, name
    # The program has just dropped 50 floats, lists, dicts and tuples, which wait on free lists.
    assert found["float"] < known["float"] + 20
    assert sum(block.role == "free" for block in blocks.values()) > 200
    owners = {block.type for block in blocks.values() if block.role == "part"}
    assert owners >= {"list", "dict", "set", "deque", "OrderedDict", "bytearray", "array", "Ownstr", "Meta"}
    assert "BufferedReader" in owners


@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_objects_are_found_whatever_allocates_them(allocator):
    compare_with_collector(sys.executable, env={"PYTHONMALLOC": allocator})


def test_objects_are_found_in_the_memory_of_an_unknown_allocator():
    found = glob.glob("/usr/lib/*/libjemalloc.so.2") or pytest.skip("apt-get install libjemalloc2")
    compare_with_collector(sys.executable, arguments=["guess"], env={"LD_PRELOAD": found[0]})


def test_the_buffer_of_a_numpy_array_is_its_part():
    pytest.importorskip("numpy")
    blocks, _ = compare_with_collector(sys.executable, "numpy")
    assert any(block[::3] == ("part", "ndarray") and block.size >= 99 * 99 * 8 for block in blocks.values())


def test_a_table_is_followed_to_a_mapping_that_is_newer_than_the_map():
    code = """
        KEPT = [[0] * 5000, dict.fromkeys(range(5000)), set(range(5000))]
        ready()
        KEPT[0] *= 40
        KEPT[1].update(dict.fromkeys(range(50_000)))
        KEPT[2].update(range(50_000))
        """
    with Target.python(code) as target, Target(LISTER, target.pid, "pause") as lister:
        target.step()
        blocks = parse_blocks(lister.finish().stdout.splitlines()[1:])
    found = {(block.type, len(block.references)) for block in blocks.values()}
    assert found >= {("list", 200_000), ("dict", 100_000), ("set", 50_000)}


HOLDERS = """
    import collections, contextvars, functools, gc, json, sys, tracemalloc

    class Plain:
        def __init__(self, number):
            self.name, self.scores = f"name {number}", [number + 0.5] * 30

    class Slots:
        __slots__ = ("value",)
        def __init__(self, number):
            self.value = bytes(300 + number % 50)

    def closure(value):
        return lambda: value

    def suspended(value):
        yield value

    def build(numbers):
        cache = functools.lru_cache(5000)(Plain)
        context = contextvars.Context()
        for number in numbers:
            cache(number + 1)
            context.run(contextvars.ContextVar("variable").set, bytes(300))
        return dict(
            LIST=[Plain(number) for number in numbers], DICT={str(number): Slots(number) for number in numbers},
            SET={(number + 0.5, "é" * (number % 500 + 2)) for number in numbers}, CACHE=cache, CONTEXT=context,
            DEQUE=collections.deque(bytearray(300) for _ in numbers), CLOSURES=[closure(bytes(300)) for _ in numbers],
            ORDERED=collections.OrderedDict((number + 0.5, [0] * 40) for number in numbers),
            GENERATORS=[suspended(bytes(300)) for _ in numbers])

    def usage():
        gc.collect()
        return sys.getallocatedblocks(), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    NAMES = list(build([]))
    globals().update(build(range(1000, 3000)))
    usage()
    ready()
    freed = dict.fromkeys(NAMES)
    for name in NAMES:
        before = usage()
        globals()[name] = None
        freed[name] = [old - new for old, new in zip(before, usage())]
    print(json.dumps(freed))
    """


def test_a_holder_retains_what_dropping_it_frees(python):
    with Target.python(HOLDERS, python=python) as target:
        rows = target.snapshot().holders()
        target.step()
        freed = json.loads(target.text().splitlines()[1])
    for name, (blocks, size) in freed.items():
        (row,) = [row for row in rows if row["path"].startswith(f"__main__.{name}")]
        assert abs(row["blocks"] - blocks) <= 20, (name, row["blocks"], blocks)
        # tracemalloc counts what was asked for, which allocators round up.
        assert size - 2000 <= row["retained_bytes"] <= size * 1.25, name


GARBAGE = """
    import asyncio, collections, functools, gc

    class Payload:
        def __init__(self):
            self.data = bytearray(20_000)

    class Owner:
        def __init__(self):
            self.payload = Payload()
        def method(self):
            pass

    def attribute(owner): owner.me = owner
    def method(owner): owner.callback = functools.partial(owner.method)
    def closure(owner): owner.callback = lambda: owner
    def containers(owner): vars(owner)["all"] = collections.OrderedDict(a=collections.deque([({owner},)]))
    def own_class(owner): type("Temporary", (), {"owner": owner, "__slots__": ["a"]})
    def cache(owner): owner.cached = functools.lru_cache(9)(id); owner.cached(owner)

    def generator(owner):
        owner.steps = (owner for _ in [1, 2])
        next(owner.steps)

    def exception(owner):
        try:
            raise KeyError
        except KeyError as error:
            kept = error

    def future(owner):
        owner.future = LOOP.create_future()
        owner.future.set_result(owner)

    def count():
        return sum(type(item) is Payload for item in gc.get_objects())

    LOOP = asyncio.new_event_loop()
    KEPT = []
    gc.collect()
    gc.disable()
    for link in attribute, method, closure, containers, own_class, cache, generator, exception, future:
        for _ in range(30):
            link(Owner())
        KEPT.append(Owner())
        link(KEPT[-1])
    ready()
    before = count()
    gc.collect()
    print(before - count())
    """


def test_garbage_is_what_the_collector_frees(python):
    with Target.python(GARBAGE, python=python) as target:
        rows = target.snapshot().holders()
        target.step()
        collected = int(target.text().splitlines()[1])
    assert collected == 9 * 30
    # From 3.14, a free-threaded build does not count all references to a class, so a cycle through one cannot be told.
    version = output_of(python, "-VV")
    unsure = 30 if "free-threading" in version and not version.startswith("Python 3.13") else 0
    assert sum(item["count"] for row in rows if row["kind"] == "garbage"
               for item in row["contents"] if item["type"] == "bytearray") == collected - unsure
    assert [row for row in rows if row["kind"] == "lost"] == []


def test_a_cycle_that_the_collector_cannot_see_is_not_garbage():
    pytest.importorskip("numpy")
    code = """
        import numpy
        for _ in range(100):
            cycle = numpy.array([None])
            cycle[0] = [cycle, bytearray(100_000)]
        """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert snapshot.objects("bytearray")["count"] >= 100
    assert sum(row["retained_bytes"] for row in snapshot.holders() if row["kind"] == "garbage") < 1_000_000


@pytest.mark.conda
def test_a_wrapped_cxx_object_belongs_to_its_wrapper():
    python = ENVIRONMENTS / "ml/bin/python"
    code = """
        import numpy, onnxruntime
        VALUES = [onnxruntime.OrtValue.ortvalue_from_shape_and_type([100_000], numpy.float32) for _ in range(100)]
        """
    with Target.python(code, python=python) as target:
        assert target.snapshot().holder("__main__.VALUES")["retained_bytes"] > 40_000_000


def test_an_interpreter_that_is_opened_as_a_library():
    found = glob.glob("/usr/lib/*/libpython3.*.so.1.0") or pytest.skip("apt-get install libpython3-dev")
    Path("script.py").write_text("KEPT = [complex(n) for n in range(50_000)]; print('ready', flush=True); input()")
    with Target(program("embeds_python"), found[0], "script.py", env={"PYTHONHOME": "/usr"}) as target:
        assert target.snapshot().holder("__main__.KEPT")["blocks"] == 50_002
