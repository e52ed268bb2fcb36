"""Which holders a snapshot chooses, and what it charges to each."""

import importlib.util
import re

import pytest
from harness import MIB, WORKLOADS
from snapshotting import Target

pytestmark = pytest.mark.ptrace
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"),
                                 reason="torch is missing: apt-get install python3-torch")


def holders_of(code, *arguments):
    with Target.python(code) as target:
        return target.snapshot().holders("--top", 0, *arguments)


def find(rows, pattern):
    found = [row for row in rows if re.fullmatch(pattern, row["path"])]
    assert found, f"{pattern} among {[(row['path'], row['retained_bytes']) for row in rows[:20]]}"
    return found[0]


def counts(row):
    return {content["type"]: content["count"] for content in row["contents"]}


def assert_holds(row, least_bytes, main_type, count):
    """The objects' own headers add a little to the bytes of their data."""
    assert least_bytes <= row["retained_bytes"] <= least_bytes * 1.1, row
    assert (row["contents"][0]["type"], row["contents"][0]["count"]) == (main_type, count), row


def test_a_dict_of_small_objects_is_one_holder_that_opens_by_type():
    with Target.python("""
        class Session:
            def __init__(self, n):
                self.user = f"user-{n}"
                self.scores = [float(i + n) for i in range(20)]
        SESSIONS = {n: Session(n) for n in range(20_000)}
        import concurrent.futures, gc
        FUTURES = [concurrent.futures.Future() for _ in range(500)]
        ERRORS = [KeyError(bytes(2000)) for _ in range(500)]
        FLAGS = [None] * 150_000 + [n + 0.5 for n in range(10_000)]
        gc.collect()
        gc.disable()
        for n in range(1000):
            cycle = Session(n)
            cycle.user = cycle
    """) as target:
        snapshot = target.snapshot()
    text = snapshot.result.stdout
    assert re.search(r"FUTURES \(list\) +500 concurrent\.futures\._base\.Future", text), text
    assert re.search(r"ERRORS \(list\) +500 KeyError, 500 bytes", text), text
    assert re.search(r"FLAGS \(list\) +10,000 float, 1 list", text), text
    assert re.search(r"garbage cycles +999 Session", text), text
    assert text.index("modules, classes and functions") > text.index("FUTURES"), text
    rows = snapshot.holders("--top", 0)
    assert (rows[0]["path"], rows[0]["type"], rows[0]["kind"]) == ("__main__.SESSIONS", "dict", "reachable")
    assert counts(rows[0]).items() >= {"float": 400_000, "Session": 20_000, "list": 20_000}.items()
    objects = snapshot.rows("objects", "--top", 0)
    assert sum(row["retained_bytes"] for row in rows) == pytest.approx(sum(row["bytes"] for row in objects), rel=0.001)

    rows = snapshot.holders("--top", 0, "--depth", 0)
    assert counts(find(rows, r"__main__\.SESSIONS\[.*\]"))["Session"] == 20_000
    assert counts(find(rows, r"__main__\.SESSIONS\[.*\]\.scores")) == {"float": 400_000, "list": 20_000}


def test_four_leaks_of_arrays_are_four_holders_in_order():
    rows = holders_of("""
        import functools, gc
        import numpy as np
        gc.collect()
        gc.disable()
        class Model:
            def __init__(self):
                self.history = []
        class Features:
            @functools.lru_cache(maxsize=None)
            def scale(self):
                pass
        class Context:
            def __init__(self):
                self.me = self
        CACHE, model = {}, Model()
        def step(i):
            CACHE[i] = np.ones(200_000, np.uint8)
            model.history.append(np.ones(150_000, np.uint8))
            features = Features()
            features.table = np.ones(100_000, np.uint8)
            features.scale()
            Context().buffer = np.ones(50_000, np.uint8)
        for i in range(200):
            step(i)
    """)
    rows = [row for row in rows if row["contents"][0]["type"] == "ndarray"]
    assert [row["path"].removesuffix(" (lru_cache)") for row in rows[:4]] == [
        "__main__.CACHE", "__main__.model.history", "__main__.Features.scale", "garbage cycles"]
    for row, size in zip(rows, (200_000, 150_000, 100_000, 50_000)):
        assert_holds(row, 200 * size, "ndarray", 200)
    assert (rows[3]["kind"], rows[3]["type"], counts(rows[3])["Context"]) == ("garbage", "Context", 200)


def test_a_chain_is_held_at_its_head():
    rows = holders_of("""
        class Link:
            def __init__(self, after):
                self.payload, self.after, self.before = bytes(4000), after, None
        class Queue:
            pass
        def chain(both_ways):
            last = first = Link(None)
            for _ in range(999):
                first = Link(first)
                first.after.before = first if both_ways else None
            return first, last
        HEAD = chain(False)[0]
        QUEUE = Queue()
        QUEUE.first, QUEUE.last = chain(True)
        NOT_READY = RuntimeError()
        def handle():
            payload = bytearray(100_000)
            raise NOT_READY
        for _ in range(100):
            try:
                handle()
            except RuntimeError:
                pass
    """)
    assert_holds(find(rows, r"__main__\.HEAD"), 4_000_000, "bytes", 1000)
    assert_holds(find(rows, r"__main__\.QUEUE"), 4_000_000, "bytes", 1000)
    assert_holds(find(rows, r"__main__\.NOT_READY\.__traceback__"), 10_000_000, "bytearray", 100)


def test_shared_memory_is_charged_to_none_of_its_holders():
    rows = holders_of("""
        ORDERED = [bytes(1000) for _ in range(10_000)]
        BY_ID = dict(enumerate(ORDERED))
        FIRST_NAME = SECOND_NAME = [bytes(1000) for _ in range(5000)]
        EVERYTHING = [bytes(1000) for _ in range(3000)]
        for index in range(300):
            globals()[f"part{index}"] = EVERYTHING[10 * index:10 * index + 10]
    """)
    shared = find(rows, r"shared by __main__\.BY_ID and __main__\.ORDERED")
    assert_holds(shared, 10_000_000, "bytes", 10_000)
    assert shared["shared_by"] == ["__main__.BY_ID", "__main__.ORDERED"]
    assert find(rows, r"__main__\.ORDERED")["retained_bytes"] < 100_000
    assert "bytes" not in counts(find(rows, r"__main__\.BY_ID"))
    assert_holds(find(rows, r"__main__\.(FIRST|SECOND)_NAME"), 5_000_000, "bytes", 5000)
    assert_holds(find(rows, r"shared by __main__\.EVERYTHING and others"), 3_000_000, "bytes", 3000)


def test_each_large_field_is_a_holder_and_keeps_its_path_as_it_grows():
    with Target.python("""
        import types
        class Worker:
            def __init__(self):
                self.backlog = [bytes(1000) for _ in range(3000)]
        app = types.SimpleNamespace(images=[bytes(1000) for _ in range(8000)], log=[bytes(1000) for _ in range(60)])
        WORKERS = [Worker()]
        ready()
        app.log += [bytes(1000) for _ in range(19_940)]
    """) as target:
        before = target.snapshot().holders("--top", 0)
        target.step()
        after = target.snapshot().holders("--top", 0)
    assert_holds(find(before, r"__main__\.app\.images"), 8_000_000, "bytes", 8000)
    assert_holds(find(before, r"__main__\.WORKERS\[.*\]\.backlog"), 3_000_000, "bytes", 3000)
    assert_holds(find(before, r"__main__\.app\.log"), 60_000, "bytes", 60)
    assert_holds(find(after, r"__main__\.app\.log"), 20_000_000, "bytes", 20_000)


def test_one_variable_of_many_threads_or_coroutines_is_one_holder():
    rows = holders_of("""
        import asyncio, threading
        barrier = threading.Barrier(52)
        def work():
            scratch = bytearray(20_000)
            barrier.wait()
            threading.Event().wait()
        async def handle():
            backlog = [bytes(1000) for _ in range(100)]
            await asyncio.sleep(1000)
        async def serve():
            tasks = [asyncio.create_task(handle()) for _ in range(30)]
            await asyncio.sleep(0)
            barrier.wait()
            await asyncio.gather(*tasks)
        for task in [work] * 50 + [lambda: asyncio.run(serve())]:
            threading.Thread(target=task, daemon=True).start()
        barrier.wait()
    """)
    assert_holds(find(rows, r"scratch in work\(\)"), 1_000_000, "bytearray", 50)
    assert_holds(find(rows, r"backlog in handle\(\)"), 3_000_000, "bytes", 3000)


def test_a_buffer_is_charged_to_the_object_that_has_it():
    rows = holders_of("""
        import io, mmap
        STREAM = io.BytesIO()
        STREAM.write(bytes(3_000_000))
        SEGMENTS = [mmap.mmap(-1, 2 << 20) for _ in range(10)]
        for index in range(10):
            SEGMENTS[index].write(bytes(1 << 20))
    """)
    assert find(rows, r"__main__\.STREAM")["retained_bytes"] >= 3_000_000
    segments = find(rows, r"__main__\.SEGMENTS")
    assert 10 * MIB <= segments["retained_bytes"] <= 21 * MIB, "huge pages may fill each segment"
    assert counts(segments)["mmap"] == 10


def test_objects_with_a_reference_too_many_are_summed_by_type():
    rows = holders_of("""
        import ctypes
        def leak(n):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(n + 1000))
        for n in range(50_000):
            leak(n)
    """)
    leaked = [row for row in rows if row["path"] in ("lost blocks", "no holder found") and row["type"] == "int"]
    assert sum(counts(row)["int"] for row in leaked) == pytest.approx(50_000, rel=0.01)


@needs_torch
@pytest.mark.slow
def test_a_server_that_leaked_in_four_ways_and_a_training_loop():
    code = f"""
        import functools, gc, http.client, http.server, sys, threading
        import torch
        sys.path.insert(0, {str(WORKLOADS)!r})
        import train_mlp
        gc.collect()
        gc.disable()
        class Visit:
            def __init__(self):
                self.trail = [float(n) for n in range(5000)]
        class Context:
            def __init__(self):
                self.body, self.on_close = bytearray(300_000), self.close
            def close(self):
                pass
        @functools.lru_cache(maxsize=None)
        def render(path):
            return bytes(400_000)
        class Handler(http.server.BaseHTTPRequestHandler):
            visits = []
            def do_GET(self):
                self.visits.append(Visit())
                self.server.previews.append(torch.ones(250_000)[:4])
                render(self.path)
                Context()
                self.send_response(204)
                self.end_headers()
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.previews = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for n in range(40):
            connection = http.client.HTTPConnection(*server.server_address)
            connection.request("GET", f"/{{n}}")
            connection.getresponse().read()

        class Loader(train_mlp.DataLoader):
            def __iter__(self):
                yield from super().__iter__()
                ready()
        train_mlp.DataLoader = Loader
        torch.set_num_threads(1)
        train_mlp.train(30, 0, [])
    """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    rows = snapshot.holders("--top", 0)
    assert re.search(r"history in train\(\) \(list\) +\d+ torch\.Tensor, and their autograd graphs",
                     snapshot.result.stdout), snapshot.result.stdout
    assert counts(find(rows, r"__main__\.Handler\.visits")).items() >= {"Visit": 40, "float": 200_000}.items()
    assert_holds(find(rows, r"__main__\.server\.previews"), 40_000_000, "Tensor", 80)  # each view and its base
    assert_holds(find(rows, r"__main__\.render( \(lru_cache\))?"), 16_000_000, "bytes", 40)
    garbage = find(rows, "garbage cycles")
    assert_holds(garbage, 12_000_000, "bytearray", 40)
    assert garbage["type"] == "Context"
    history = find(rows, r"history in train\(\)")
    # Each step keeps 1 MiB. Stale pointers in native memory make some of it look shared, by chance.
    with_shared = [row for row in rows if row is history or history["path"] in row["shared_by"]]
    assert 25 * MIB <= sum(row["retained_bytes"] for row in with_shared) <= 38 * MIB
    assert history["contents"][0]["type"] == "Tensor", history
