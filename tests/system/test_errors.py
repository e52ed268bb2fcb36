"""Heap errors inside a dlopened plugin, with and without the debug allocator."""

import ctypes.util
import signal

import pytest
from attaching import Attachment
from harness import IS_TUNED, LEAKS, MEMTRACK, SIGNAL_BASE, Process, line_of, output_of, plugin, program, run

SOURCE = "plugins/misuse.cc"
ABORTED = SIGNAL_BASE + signal.SIGABRT
NEED_RED_ZONES = ["overflow", "underflow", "write_after_free"]
HOST = (program("plugin_host"), "open", plugin("misuse"), "run")


def marked(stack):
    """The marker of the innermost line in the plugin."""
    lines = [frame["line"] for frame in stack or () if frame["module"] == "misuse.so"]
    markers = ("made", "released", "again", "reallocated", "evicting", "foreign", "new-free", "array-delete",
               "malloc-array")
    return {line_of(SOURCE, marker): marker for marker in markers}[lines[0]] if lines else None


def errors_of(recording):
    return [(row["kind"], row["count"], *(marked(row[key]) for key in ("stack", "allocated_at", "freed_at")))
            for row in recording.rows("errors")]


def misuse(record, how, status, *flags):
    return record(*HOST, env={"MISUSE": how}, flags=flags, status=status, compare=not flags)


@pytest.mark.parametrize("how, error", [("double_free", ("double_free", 1, "again", "made", "released")),
                                        ("invalid_free", ("invalid_free", 1, "released", None, None))])
def test_a_bad_free_is_recorded_before_the_allocator_aborts(record, how, error):
    if record.transport == "stream" and not IS_TUNED:
        pytest.skip("not applicable: only the tuned tracer sends its stream at an abort")
    recording = record(*HOST, env={"MISUSE": how}, status=ABORTED, complete=record.transport == "shared")
    assert errors_of(recording) == [error]
    assert "found 1 heap error" in recording.result.stderr
    assert record.transport == "stream" or recording.report("errors")["unchecked"] == NEED_RED_ZONES


@pytest.mark.tuned
@pytest.mark.skipif(not ctypes.util.find_library("mimalloc"), reason="apt-get install libmimalloc-dev")
def test_a_block_is_freed_into_another_heap(record_once):
    result = run(*record_once.prefix(), *HOST, env={"MISUSE": "other_heap"})
    text = output_of(MEMTRACK, "errors", record_once.path)
    assert result.returncode > SIGNAL_BASE
    assert "1 error." in text and "from the heap mimalloc was freed into the heap malloc" in text
    assert f"allocated by plugin_run at misuse.cc:{line_of(SOURCE, 'foreign')} in misuse.so" in text


@pytest.mark.parametrize("how, error, detail", [
    ("double_free", ("double_free", 1, "again", "made", "released"), "freed again"),
    ("realloc_freed", ("double_free", 1, "reallocated", "made", "released"), "freed again"),
    ("overflow", ("overflow", LEAKS, "released", "made", "released"), "100 bytes was written at offset 100"),
    ("underflow", ("underflow", LEAKS, "released", "made", "released"), "offset -1"),
    ("overflow_never_freed", ("overflow", 1, None, "made", None), "offset 103"),
    ("write_after_free", ("write_after_free", 1, None, "made", "released"), "offset 50"),
    ("write_long_before_exit", ("write_after_free", 1, "evicting", "made", "released"), "offset 50"),
])
def test_the_debug_allocator_finds_it_and_the_program_goes_on(record, how, error, detail):
    recording = misuse(record, how, 0, "--check")
    assert errors_of(recording) == [error]
    assert detail in recording.rows("errors")[0]["detail"]


def test_an_overwritten_header_is_an_underflow(record_once):
    recording = misuse(record_once, "far_underflow", ABORTED, "--check")
    ((kind, count, *places),) = errors_of(recording)
    assert (kind, places) == ("underflow", ["released", "made", "released"])
    assert 1 <= count < LEAKS, "a new glibc refuses such a block only once its thread's cache is full"


@pytest.mark.tuned
def test_new_array_new_and_malloc_are_told_apart(record):
    assert errors_of(misuse(record, "mismatch", 0, "--check")) == [
        ("mismatched_free", 1, marker, marker, None) for marker in ("new-free", "array-delete", "malloc-array")]


@pytest.mark.parametrize("command", [
    HOST, *([program(name)] for name in ("containers", "exceptions", "failing_new", "handoff", "malloc_family",
                                         "new_delete", "realloc_race", "tls_destructors")),
    pytest.param([program("fork_under_load")], marks=pytest.mark.slow),
    pytest.param((program("plugin_host"), "open-deep", plugin("misuse"), "run"), marks=pytest.mark.tuned),
], ids=lambda command: command[0].name)
def test_a_correct_program_is_unchanged_and_has_no_error(record_once, command):
    assert record_once(*command, flags=["--check"]).report("errors", "--fail-on-error")["rows"] == []


def test_another_allocator_gets_no_red_zones_and_the_report_says_so(record_once):
    recording = record_once(program("containers"), flags=["--check", "--allocator=jemalloc"])
    report = recording.report("errors")
    assert (report["rows"], report["unchecked"]) == ([], NEED_RED_ZONES)


@pytest.mark.tuned
@pytest.mark.ptrace
def test_an_attach_does_the_checks_that_need_no_red_zones_and_says_so():
    with Process(*HOST[:-1], "wait", "run", "wait", env={"MISUSE": "mismatch"}) as target:
        target.expect("waiting")
        with Attachment(target.pid, "--check") as attachment:
            target.send()
            target.expect("waiting\nwaiting")
            recording = attachment.interrupt()
        assert target.finish().returncode == 0
    assert errors_of(recording)[:2] == [
        ("mismatched_free", 1, marker, marker, None) for marker in ("new-free", "array-delete")]
    assert "Not looked for: invalid_free, overflow, underflow, write_after_free." in \
        output_of(MEMTRACK, "errors", recording.path)


def test_the_gate_honours_filters(record_once):
    path = misuse(record_once, "overflow", 0, "--check").path
    result = run(MEMTRACK, "errors", path, "--fail-on-error", "--module", "misuse")
    assert (result.returncode, result.stderr) == (1, f"memtrack: --fail-on-error: {LEAKS} heap errors\n")
    assert "No error" in output_of(MEMTRACK, "errors", path, "--fail-on-error", "--module", "plugin_host")
