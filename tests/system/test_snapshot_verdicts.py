"""A snapshot calls a block lost or garbage only when it is sure, even while the process changes its heap."""

import pytest
from harness import MIB, program
from snapshotting import Target

pytestmark = pytest.mark.ptrace

LOST, LOST_SIZE, KEPT_SIZE = 2000, 1000, 3 * MIB  # as in moving_pointers.c

CYCLES = """
    import gc, threading
    gc.disable()

    class Dropped:
        def __init__(self):
            self.on_close, self.buffer = self.__init__, bytearray(1000)

    class Busy:
        def __init__(self):
            self.me = self

    def shuffle():
        while True:
            for source, target in ((LEFT, RIGHT), (RIGHT, LEFT)):
                while source:
                    target.append(source.pop())

    for _ in range(3000):
        Dropped()
    LEFT, RIGHT = [Busy() for _ in range(50_000)], []
    threading.Thread(target=shuffle, daemon=True).start()
"""


def of_kind(snapshot, kind):
    return [row for row in snapshot.holders("--top", 0) if row["kind"] == kind]


def count_in(rows, name):
    return sum(part["count"] for row in rows for part in row["contents"] if part["type"] == name)


def test_each_way_to_keep_a_block_is_named_and_the_rest_is_lost():
    with Target(program("moving_pointers"), "idle", word="waiting") as target:
        snapshot = target.snapshot()
    (lost,) = of_kind(snapshot, "lost")
    assert LOST - 5 <= lost["blocks"] <= LOST
    kept = [row["path"] for row in of_kind(snapshot, "reachable") if row["retained_bytes"] >= KEPT_SIZE]
    for place in ("slots in", "aligned in", "thread-local", "stack", "epoll"):
        assert sum(place in path for path in kept) == 1, kept


@pytest.mark.parametrize("mode", ["swap", "replace", "move", "temporaries"])
def test_a_pointer_that_moves_loses_no_block(mode):
    with Target(program("moving_pointers"), mode, word="waiting") as target:
        for _ in range(2):
            lost = of_kind(target.snapshot(), "lost")
            assert sum(row["blocks"] for row in lost) == count_in(lost, f"malloc {LOST_SIZE} B")
        assert count_in(of_kind(target.snapshot("--stop"), "lost"), f"malloc {LOST_SIZE} B") >= LOST - 5


def test_only_dropped_cycles_are_garbage_while_others_move():
    with Target.python(CYCLES) as target:
        snapshot = target.snapshot()
    garbage = of_kind(snapshot, "garbage")
    assert count_in(garbage, "Dropped") == 3000
    assert count_in(garbage + of_kind(snapshot, "lost"), "Busy") == 0


def test_an_object_with_a_leaked_reference_is_lost_and_no_garbage():
    code = """
        import ctypes

        class Leaked:
            def __init__(self):
                self.me = self
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

        for _ in range(5000):
            Leaked()
    """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert count_in(of_kind(snapshot, "lost"), "Leaked") >= 4900
    assert count_in(of_kind(snapshot, "garbage"), "Leaked") == 0


def test_a_block_whose_address_is_an_int_or_that_only_a_running_expression_has_is_not_lost():
    code = """
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        ADDRESSES = [malloc(10_000) for _ in range(500)]
        for _ in [bytes(10_000) for _ in range(500)]:
            ready()
    """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert snapshot.holder("__main__.ADDRESSES")["retained_bytes"] > 490 * 10_000
    assert sum(row["retained_bytes"] for row in of_kind(snapshot, "lost")) < 100_000
