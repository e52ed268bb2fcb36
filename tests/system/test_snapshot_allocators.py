"""Snapshots of memory that is neither glibc's nor pymalloc's: other allocators' blocks, and pieces that are guessed."""

import importlib.util
import os
from pathlib import Path

import pytest
from harness import MIB, WORKLOADS, program
from libraries import debian
from snapshotting import Target

pytestmark = pytest.mark.ptrace
ENVIRONMENTS = Path(os.environ.get("MEMTRACK_CONDA", "/nonexistent"))
PRELOADED = {"jemalloc": "libjemalloc.so.2", "mimalloc": "libmimalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


def conda(path):
    if not (ENVIRONMENTS / path).exists():
        pytest.skip(f"conda-forge's {path} is missing: scripts/check-conda installs it")
    return ENVIRONMENTS / path


def retained(snapshot, name, module):
    return snapshot.holder(f"{name} in {module}")["retained_bytes"]


def lost_blocks(snapshot):
    return sum(row["blocks"] for row in snapshot.holders() if row["kind"] == "lost")


def understood_share(snapshot):
    totals = snapshot.totals()
    return totals["understood_bytes"] / totals["anonymous_bytes"]


@pytest.fixture(params=[*map(pytest.param, PRELOADED), pytest.param("mimalloc-3", marks=pytest.mark.conda)])
def start(request):
    """Starts other_allocator with one of the allocators."""
    def start_with_flags(*flags):
        if request.param in PRELOADED:
            functions, env = ("", "malloc", "free"), {"LD_PRELOAD": debian(PRELOADED[request.param])}
        else:
            functions, env = (conda("mimalloc/lib/libmimalloc.so.3"), "mi_malloc", "mi_free"), {}
        return Target(program("native/other_allocator"), *functions, *flags, env=env, word="waiting")
    return start_with_flags


def test_the_blocks_of_an_allocator_are_exact(start):
    with start() as target:
        snapshot = target.snapshot()
    # Half of each kind were freed, of which many still wait in a thread's cache or on a list of remote frees.
    assert 10_000 <= snapshot.objects("allocator 320 B")["count"] <= 10_002
    assert snapshot.objects("allocator 2-4 MiB")["count"] == 8
    assert retained(snapshot, "records", "other_allocator") == 10_000 * 320
    assert 24 * MIB <= retained(snapshot, "buffers", "other_allocator") <= 27 * MIB
    assert 90 <= lost_blocks(snapshot) <= 101  # tcmalloc loses one of its own
    assert understood_share(snapshot) > 0.95


def test_an_allocator_that_is_busy(start):
    with start("busy") as target:
        snapshot = target.snapshot()
    assert retained(snapshot, "records", "other_allocator") == pytest.approx(10_000 * 320, rel=0.02)
    assert lost_blocks(snapshot) <= 101


def test_an_allocator_whose_records_are_spoiled(start):
    with start("scribble", 1) as target:
        snapshot = target.snapshot()
    assert 20 * MIB < snapshot.totals()["anonymous_bytes"] < 200 * MIB


def test_unknown_memory_is_cut_where_pointers_lead():
    with open("weights", "wb") as file:
        file.truncate(32 * MIB)
    with Target(program("native/unknown_pool"), "weights", word="waiting") as target:
        snapshot = target.snapshot()
    for name, size in ("images", 16e6), ("notes", 4e6):
        assert retained(snapshot, name, "unknown_pool") == pytest.approx(size, rel=0.03)
    # These two have a last piece, which a huge page may make longer.
    for name, size in ("index_in_malloc", 8e6), ("reservation", 6 * MIB):
        assert 0.97 * size <= retained(snapshot, name, "unknown_pool") <= size + 2 * MIB
    assert not [row for row in snapshot.holders() if row["kind"] == "lost" or "weights" in row["path"]]
    assert understood_share(snapshot) < 0.1


@pytest.mark.parametrize("allocator", PRELOADED)
def test_python_with_a_preloaded_allocator(allocator):
    code = """
        class Session:
            def __init__(self):
                self.state = bytearray(5000)
        SESSIONS = [Session() for _ in range(4000)]
        del SESSIONS[::2]
    """
    with Target.python(code, env={"LD_PRELOAD": debian(PRELOADED[allocator])}) as target:
        snapshot = target.snapshot()
    assert snapshot.objects("Session")["count"] == 2000
    assert 10e6 < snapshot.holder("__main__.SESSIONS")["retained_bytes"] < 11e6
    assert snapshot.totals()["free_bytes"] > 5e6 and understood_share(snapshot) > 0.95


@pytest.mark.conda
def test_the_objects_of_a_free_threaded_python():
    code = """
        class Session:
            pass
        SESSIONS = [(Session(), "x" * (400 + number % 2)) for number in range(40_000)]
        del SESSIONS[::2]
    """
    with Target.python(code, python=conda("python-3.14t/bin/python")) as target:
        snapshot = target.snapshot()
    assert snapshot.objects("Session")["count"] == 20_000
    assert 9e6 < snapshot.holder("__main__.SESSIONS")["retained_bytes"] < 16e6
    assert understood_share(snapshot) > 0.95


@pytest.mark.conda
@pytest.mark.parametrize("pool", ["mimalloc", "jemalloc"])
def test_slices_keep_the_buffers_in_arrows_own_allocator(pool):
    code = """
        import pyarrow
        columns = [pyarrow.repeat(1.5, 130_000) for _ in range(60)]
        SAMPLES = [column.slice(0, 10) for column in columns[::2]]
        del columns
    """
    with Target.python(code, python=conda("data/bin/python"), env={"ARROW_DEFAULT_MEMORY_POOL": pool}) as target:
        snapshot = target.snapshot()
    assert 30 * 1_040_000 < snapshot.holder("__main__.SAMPLES")["retained_bytes"] < 36 * MIB
    assert understood_share(snapshot) > 0.95


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch")
def test_nearly_all_memory_is_understood_after_training():
    code = f"""
        import runpy
        history = []
        runpy.run_path({str(WORKLOADS / "train_mlp.py")!r})["train"](10, 0, history)
    """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert understood_share(snapshot) > 0.95
    assert snapshot.objects("mapped memory")["bytes"] < MIB / 4, "OpenBLAS's buffers were not recognised"
