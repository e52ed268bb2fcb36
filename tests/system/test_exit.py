"""From the moment when a process would have ended, nothing of it runs, however long the leak scan takes."""

import os
import signal
from pathlib import Path

import pytest
from harness import LEAKS, Recording, child_named, line_of, program, run, stopped, threads_of, wait_until

SOURCE = "guest/busy_at_exit.c"
STATUS = 7
ALL_SIGNALS = "fffffffffffbfeff"  # but SIGKILL and SIGSTOP


def stands_still(pid):
    return all(thread.get("SigBlk") == ALL_SIGNALS and thread["State"].startswith("S") for thread in threads_of(pid))


def lost_blocks(recording):
    """By the line of the scenario that allocated them."""
    return {row["line"]: row["blocks"] for row in recording.rows("leaks", "--all")
            if row["kind"] in ("lost", "indirect") and (row["file"] or "").endswith(SOURCE)}


def expected_output(pid, how):
    return f"{pid}\nwaiting\n" + ("" if how.endswith("_exit") else "buffered\n")


@pytest.mark.parametrize("what, how", [("alone", "return"), ("allocating", "return"), ("masked", "_exit"),
                                       ("starting", "return"), ("writing", "return"), ("allocating", "thread"),
                                       ("allocating", "last-thread"), ("allocating", "no-descriptors"),
                                       ("useless-stack", "return"), ("child-without-tls", "return"),
                                       pytest.param("allocating", "quick_exit", marks=pytest.mark.tuned)])
def test_busy_threads_neither_change_the_exit_nor_mislead_the_scan(record, what, how):
    with record.start(program("guest/busy_at_exit"), what, how) as process:
        pid = int(process.expect(r"(\d+)\nwaiting\n")[1])
        result = process.finish()
    assert (result.returncode, result.stdout) == (STATUS, expected_output(pid, how)), result.stderr
    assert lost_blocks(Recording(record.path)) == {line_of(SOURCE, "lost"): LEAKS}


@pytest.mark.parametrize("what", ["alone", "counting", "writing"])
def test_no_thread_handler_or_fatal_signal_comes_after_the_exit(record, what):
    """The daemon is stopped only to make the wait long."""
    with record.start(program("guest/busy_at_exit"), what, "return") as process:
        pid = int(process.expect(r"(\d+)\nwaiting\n")[1])
        with stopped(child_named(process.pid, "memtrackd")):
            process.send()
            wait_until(lambda: stands_still(pid))
            assert process.text() == expected_output(pid, "return")
            count = Path("counter").read_bytes()
            for number in (signal.SIGUSR1, signal.SIGALRM, signal.SIGTERM, signal.SIGSEGV):
                os.kill(pid, number)
        result = process.finish()
    assert (result.returncode, result.stdout) == (STATUS, expected_output(pid, "return")), result.stderr
    assert Path("counter").read_bytes() == count
    assert lost_blocks(Recording(record.path)) == {line_of(SOURCE, "lost"): LEAKS}


def test_threads_are_found_in_a_new_pid_namespace(record_once):
    """/proc then lists them by other numbers than their own."""
    unshare = ("unshare", "--user", "--map-root-user", "--pid", "--fork")
    if run(*unshare, "true").returncode != 0:
        pytest.skip("not applicable: this system allows no new namespaces")
    recording = record_once(*unshare, program("guest/busy_at_exit"), "allocating", "return", status=STATUS)
    assert lost_blocks(recording) == {line_of(SOURCE, "lost"): LEAKS}


@pytest.mark.parametrize("what, reason", [("deaf", "blocks every signal"), ("waiting", "waits for every signal"),
                                          ("full-stack", "too little stack")])
def test_a_thread_that_cannot_be_stopped_costs_the_scan_and_not_the_exit(record_once, what, reason):
    with record_once.start(program("guest/busy_at_exit"), what, "return") as process:
        pid = int(process.expect(r"(\d+)\nwaiting\n")[1])
        wait_until(lambda: all(thread["State"].startswith("S") for thread in threads_of(pid)))
        result = process.finish()
    assert (result.returncode, result.stdout) == (STATUS, expected_output(pid, "return"))
    recording = Recording(record_once.path)
    assert recording.warnings(f"could not be scanned.*{reason}")
    assert not lost_blocks(recording)
