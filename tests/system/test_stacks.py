"""Stacks of awkward shapes, in programs without frame pointers. A scenario allocates one size from each stack."""

import os
import platform

import pytest
from harness import LEAKS, MIB, Recording, child_named, own_memory, plugin, program

ROUNDS = 10
MAX_DEPTH = 1024

# The scenario's own functions on each stack, innermost first.
SHAPES = {
    "exceptions": {
        1001: "allocate thrower unwound catcher main _start",
        1002: "allocate Cleanup::~Cleanup unwound catcher main _start",
        1003: "allocate catcher main _start",
        1004: "allocate main _start",
    },
    "fibers": {
        1001: "allocate step fiber_body",
        1002: "allocate run_fiber main _start",
        1003: "allocate step fiber_body",
        1004: "allocate main _start",
    },
    "inlined_calls": {
        1001: "innermost inner outer middle left main _start",
        1002: "innermost inner outer middle right main _start",
    },
    "long_jump": {
        1001: "allocate jump dive land left main _start",
        1002: "allocate land left main _start",
        1003: "allocate jump dive land right main _start",
        1004: "allocate land right main _start",
    },
    "realigned_stack": {
        1001: "allocate variable main _start",
        1002: "allocate variable aligned main _start",
        1003: "allocate variable aligned aligned_and_variable main _start",
    },
    "signal_frames": {
        1001: "allocate handle interrupt main _start",
        1002: "allocate handle interrupt main _start",
        1003: "allocate handle interrupt handle_and_nest interrupt main _start",
        1004: "allocate handle trap survive_trap main _start",
        1005: "allocate main _start",
    },
    "small_stack": {
        1001: "allocate cramped",
        1002: "allocate irregular cramped",
    },
    "tail_calls": {
        1001: "allocate caller main _start",
        1002: "caller main _start",
        1003: "allocate leave end_with_call main _start",
    },
}

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="not applicable: the scenario is x86-64 code")


def stacks_of_size(recording, size):
    """The frames of each stack that allocated this size, with how often it did."""
    counts = recording.table(f"SELECT stack_id, count(*) FROM allocations WHERE size = {size} GROUP BY 1")
    return [(recording.frames(stack_id), count) for stack_id, count in counts]


def assert_shape(recording, name, size, expected):
    stacks = stacks_of_size(recording, size)
    assert sum(count for _, count in stacks) == ROUNDS
    for frames, _ in stacks:
        own = [str(frame["function"]).partition("(")[0] for frame in frames if frame["module"] == name]
        assert own == expected.split(), f"the stack of size {size}"


@pytest.mark.parametrize("name", SHAPES)
def test_stacks_are_whole(record, name):
    recording = record(program(name))
    for size, expected in SHAPES[name].items():
        assert_shape(recording, name, size, expected)


@pytest.mark.tuned
@pytest.mark.parametrize("name", [*SHAPES, "deep_recursion"])
def test_stacks_equal_libunwinds(record, name):
    different, compared = record(program(name), flags=["--self-check"]).self_check()
    assert different == 0
    assert compared >= ROUNDS * len(SHAPES.get(name, range(LEAKS)))


@pytest.mark.tuned
def test_stacks_equal_libunwinds_when_an_address_is_used_again(record):
    loads = (word for name in ("first_twin", "second_twin") * 2 for word in ("open", plugin(name), "run", "close"))
    different, compared = record(program("plugin_host"), *loads, flags=["--self-check"]).self_check()
    assert different == 0 and compared >= 4 * LEAKS


@pytest.mark.tuned
def test_the_self_check_can_find_a_difference(record, tmp_path):
    os.symlink(plugin("wrong_libunwind"), "libunwind.so.8")
    recording = record(program("leak"), flags=["--self-check"], env={"LD_LIBRARY_PATH": tmp_path}, complete=False)
    assert recording.self_check() == (LEAKS, LEAKS)
    assert not recording.is_complete()


@on_x86_64
@pytest.mark.tuned
@pytest.mark.parametrize("flags", [[], ["--self-check"]], ids=["plain", "self-check"])
def test_code_without_unwind_data_ends_the_stack(record, flags):
    recording = record(program("bad_unwind_data"), "missing", flags=flags)
    assert_shape(recording, "bad_unwind_data", 1001, "allocate main _start")
    for size, caller in ((1002, "without_data"), (1003, None)):
        ((frames, count),) = stacks_of_size(recording, size)
        assert ([frame["function"] for frame in frames], count) == (["allocate", caller, "[no unwind data]"], ROUNDS)


@on_x86_64
@pytest.mark.tuned
def test_wrong_unwind_data_harms_nobody(record):
    recording = record(program("bad_unwind_data"), "wrong")
    assert_shape(recording, "bad_unwind_data", 1001, "allocate main _start")
    faults = ["wrong_size", "wrong_frame_pointer", "wrong_register", "beyond_the_stack", "no_progress",
              "wrong_expression"]
    for size, fault in enumerate(faults, 1002):
        ((frames, count),) = stacks_of_size(recording, size)
        functions = [frame["function"] for frame in frames]
        assert (functions[:2], functions[-1], count) == (["allocate", fault], "[no unwind data]", ROUNDS)


def test_a_stack_that_is_too_deep_is_cut_and_marked(record):
    recording = record(program("deep_recursion"))
    stacks = {marker: recording.functions(recording.site("deep_recursion.c", marker)["stack_id"])
              for marker in ("deepest", "fits", "shallow")}
    assert stacks["deepest"] == ["recurse"] * MAX_DEPTH + ["[stack cut]"]
    assert stacks["fits"] == ["recurse"] * 1000 + stacks["shallow"]
    assert (stacks["shallow"][0], stacks["shallow"][-1]) == ("main", "_start")
    assert recording.counts("deep_recursion.c", "every-depth") == (5000, 0)
    assert recording.warnings("stack cut")


@pytest.mark.parametrize("stacks, sizes", [(200000, 1), (256, 500)])
def test_memory_stays_modest_with_many_stacks(record, stacks, sizes):
    with record.start(program("many_stacks"), stacks, sizes) as process:
        process.expect("waiting")
        assert own_memory(child_named(process.pid, "many_stacks")) < 16 * MIB
        assert own_memory(child_named(process.pid, "memtrackd")) < 200 * MIB
        assert process.finish().returncode == 0
    recording = Recording(record.path)
    recording.assert_complete()
    totals = recording.table("SELECT count(DISTINCT stack_id), count(*), count(freed_ms), sum(size) FROM allocations")
    assert totals == [(stacks, stacks * sizes, stacks * sizes, stacks * sum(range(sizes + 1)))]
    assert record.path.stat().st_size < 10 * MIB
