"""Past each limit in docs/reference.md, the recording goes on and says so. Those on stacks, threads and sockets are
with the other tests of these."""

from pathlib import Path

from attaching import OWN_FAILURE, assert_one_line
from harness import LEAKS, MEMTRACK, MEMTRACKD, output_of, program, run

LONG_HOOKS = [f"pool{number}: alloc take{number}(size); free give{number}(block)" for number in range(100)]


def go_past(record, *arguments, **options):
    recording = record(program("past_limits"), *arguments, **options)
    assert recording.counts("past_limits.c", "leak") == (LEAKS, LEAKS)
    return recording


def test_too_many_heaps(record_once):
    recording = go_past(record_once, "heaps", complete=False)
    assert recording.table("SELECT heap, allocs FROM heaps WHERE number > 1") == [
        (f"{number:02}", LEAKS) for number in range(62)]
    assert len(recording.warnings("more than 64 heaps")) == 1 and not recording.is_complete()


def test_names_that_are_too_long(record_once):
    recording = go_past(record_once, "names")
    assert recording.value("SELECT heap FROM heaps WHERE number = 2") == "0" * 47
    assert recording.value("SELECT length(name) FROM marks") == 200
    assert recording.warnings("limit of 47 bytes") and recording.warnings("limit of 200 bytes")


def test_too_many_warnings(record_once):
    recording = go_past(record_once, "warnings")
    assert len(recording.warnings()) == 201 and recording.warnings("later ones are left out")


def test_a_command_line_that_is_too_long(record):
    command = go_past(record, "x" * 100000).summary()["command"]
    assert len(command) == 16384 + len("...") and command.endswith("x...")


def test_hooks_that_are_too_long(record_once):
    options = [f"--hook={hook}" for hook in LONG_HOOKS]
    assert_one_line(run(MEMTRACKD, "run", *options, "true"), OWN_FAILURE, "more than 4095 bytes")
    recording = record_once("env", "MEMTRACK_HOOKS=" + "\n".join(LONG_HOOKS), program("leak"))
    assert recording.warnings("MEMTRACK_HOOKS is ignored: it has more than 4095 bytes")
    assert recording.counts("leak.c", "leak") == (LEAKS, LEAKS)


def test_a_list_of_suppressions_that_is_too_long(record_once):
    recording = record_once(program("leak"))
    Path("long.supp").write_text("leak:nothing\n" * 100000)
    result = run(MEMTRACK, "leaks", recording.path, "--suppressions", "long.supp")
    assert_one_line(result, 2, "long.supp is too long")
    Path("long.supp").write_text("leak:nothing\n" * 50000)
    output_of(MEMTRACK, "leaks", recording.path, "--suppressions", "long.supp")
