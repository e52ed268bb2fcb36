"""The program outlives a daemon that dies or hangs, and the daemon outlives a program that talks nonsense."""

import os
import resource
import signal

import pytest
from harness import LEAKS, Recording, child_named, has_ended, plugin, program, wait_until

LONG_JOB = (program("long_job"), plugin("first_twin"))
JOB_STATUS = 5


def daemon_once_it_has_saved(process, recording):
    process.expect("waiting")
    wait_until(lambda: recording.count_of_size("allocations", 91) == LEAKS)
    return child_named(process.pid, "memtrackd")


def assert_readable_and_incomplete(recording):
    assert not recording.is_complete()
    assert recording.warnings()
    assert recording.count_of_size("live_blocks", 91) == LEAKS
    assert sum(row["blocks"] for row in recording.rows("leaks", "--module", "long_job")) >= LEAKS


@pytest.mark.unprivileged
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_the_daemon_is_killed(record, number):
    with record.start(*LONG_JOB) as process:
        recording = Recording(record.path)
        daemon = daemon_once_it_has_saved(process, recording)
        os.kill(daemon, number)
        wait_until(lambda: has_ended(daemon))
        result = process.finish()
    assert (result.returncode, result.stdout) == (JOB_STATUS, "waiting\nfinished\n")
    assert ("incomplete" if number == signal.SIGKILL else "missing") in result.stderr
    assert_readable_and_incomplete(recording)


def test_killing_run_ends_the_recording_but_not_the_command(record):
    with record.start(*LONG_JOB) as process:
        recording = Recording(record.path)
        daemon = daemon_once_it_has_saved(process, recording)
        os.kill(process.pid, signal.SIGKILL)
        wait_until(lambda: has_ended(daemon))
        process.send()
        process.expect("finished")
    assert_readable_and_incomplete(recording)


def test_the_file_can_no_longer_be_written(record):
    with record.start(*LONG_JOB) as process:
        recording = Recording(record.path)
        resource.prlimit(daemon_once_it_has_saved(process, recording), resource.RLIMIT_FSIZE, (0, 0))
        result = process.finish()
    assert (result.returncode, result.stdout) == (JOB_STATUS, "waiting\nfinished\n")
    assert record.path.name in result.stderr and "memtrackd: recorded" not in result.stderr
    assert_readable_and_incomplete(recording)


@pytest.mark.slow
def test_the_daemon_is_stopped_for_good(record):
    with record.start(*LONG_JOB) as process:
        recording = Recording(record.path)
        daemon = daemon_once_it_has_saved(process, recording)
        os.kill(daemon, signal.SIGSTOP)
        try:
            result = process.finish()
            assert (result.returncode, result.stdout) == (JOB_STATUS, "waiting\nfinished\n")
            assert "incomplete" in result.stderr
            assert_readable_and_incomplete(recording)
        finally:
            os.kill(daemon, signal.SIGCONT)
    wait_until(lambda: has_ended(daemon))
    assert_readable_and_incomplete(recording)


def test_a_recording_is_readable_while_it_is_written(record):
    with record.start(*LONG_JOB) as process:
        recording = Recording(record.path)
        daemon_once_it_has_saved(process, recording)
        wait_until(lambda: ("main", LEAKS) in [(row["function"], row["blocks"]) for row in recording.rows("leaks")])
        assert not recording.is_finished()
        assert process.finish().returncode == JOB_STATUS
    recording.assert_complete()
    assert [site["allocs"] for site in recording.sites("long_job.c", "churn")] == [600000, 300000]


@pytest.mark.parametrize("fault, warning", [
    ("garbage", "does not speak"),
    ("short-hello", "does not speak"),
    ("version", "protocol version"),
    ("no-memory", "was not traced"),
    ("frame", "made no sense"),
    ("records", "made no sense"),
])
def test_a_client_that_breaks_the_protocol_spoils_no_other(record_once, fault, warning):
    recording = record_once(program("bad_client"), fault, compare=False, complete=False)
    assert recording.counts("bad_client.c", "leak") == (LEAKS, LEAKS)
    assert recording.warnings(warning), recording.warnings()
    assert recording.is_finished() and not recording.is_complete()
