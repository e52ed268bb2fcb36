"""A program that restricts itself behaves as it does untraced, and the recording says what became of the tracer."""

import mmap
import platform
import resource

import pytest
from attaching import Attachment
from harness import IS_TUNED, LEAKS, MEMTRACK, MIB, Process, Recording, program, run, wait_until

SOURCE = "guest/own_sandbox.c"
SANDBOX = program("guest/own_sandbox")
STATUS = 3
WITH_PATCHES = pytest.param("libc", marks=pytest.mark.tuned)
MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4


def assert_stepped_aside(recording, reason):
    assert recording.warnings(f"stepped aside.*{reason}") and not recording.is_complete()
    assert recording.counts(SOURCE, "before") == (LEAKS, LEAKS)
    assert not recording.sites(SOURCE, "after")


def assert_carried_on(recording):
    assert recording.warnings("seccomp filter, and the recording went on")
    assert recording.counts(SOURCE, "after") == (LEAKS, LEAKS)


@pytest.mark.parametrize("way", ["prctl", "seccomp", WITH_PATCHES])
@pytest.mark.parametrize("kind, reason", [("strict", "strict mode"), ("narrow", "forbids rt_sigprocmask"),
                                          ("narrow-errno", "forbids rt_sigprocmask")])
def test_the_tracer_steps_aside_where_it_cannot_work(record, kind, reason, way):
    assert_stepped_aside(record(SANDBOX, kind, way, status=STATUS, complete=False), reason)


def test_no_thread_is_caught_in_a_call_when_a_filter_reaches_all(record):
    for _ in range(10):
        assert_stepped_aside(record(SANDBOX, "narrow", "all-threads", status=STATUS, complete=False), "forbids")


def test_the_clock_is_turned_off(record):
    if platform.machine() != "x86_64":
        pytest.skip("not applicable: only x86 has PR_SET_TSC")
    assert_stepped_aside(record(SANDBOX, "no-clock", "prctl", status=STATUS, complete=False), "PR_SET_TSC")


@pytest.mark.parametrize("way", ["prctl", "all-threads"])
def test_the_tracer_leaves_out_the_calls_that_it_can_do_without(record, transport, way):
    recording = record(SANDBOX, "roomy", way, status=STATUS, complete=False)
    if IS_TUNED and transport == "shared":
        assert_carried_on(recording)
    else:
        assert_stepped_aside(recording, "forbids")


@pytest.mark.tuned
@pytest.mark.ptrace
@pytest.mark.parametrize("kind, way", [("strict", "prctl"), ("narrow", "all-threads"), ("roomy", "seccomp"),
                                       ("no-ptrace", "prctl")])
def test_after_an_attach(kind, way):
    with Process(SANDBOX, kind, way) as process:
        process.expect("waiting")
        with Attachment(process.pid) as attachment:
            result = process.finish()
            recording = attachment.ended(complete=False)
    assert (result.returncode, result.stdout) == (STATUS, "waiting\ndone\n")
    if kind == "no-ptrace":
        assert_carried_on(recording)
    else:
        assert_stepped_aside(recording, "")


@pytest.mark.tuned
@pytest.mark.ptrace
def test_a_process_that_its_filter_might_kill_for_it_is_not_stopped(record_once):
    with record_once.start(SANDBOX, "no-sockets", "prctl", env={"LINGER": 1}) as process:
        process.send()
        process.expect("done\nwaiting")
        recording = Recording(record_once.path)
        wait_until(lambda: recording.warnings("seccomp filter"))
        for command in (["leaks", recording.path, "--scan"], ["detach", recording.summary()["pid"]]):
            refusal = run(MEMTRACK, *command)
            assert refusal.returncode == 2 and "seccomp filter might kill it" in refusal.stderr
        assert process.finish().returncode == STATUS


def test_the_debug_allocator_outlives_the_session(record_once):
    assert_stepped_aside(record_once(SANDBOX, "narrow", "prctl", flags=["--check"], status=STATUS, complete=False), "")


@pytest.mark.tuned
def test_a_child_that_the_filter_keeps_from_the_daemon_is_named(record_once):
    recording = record_once(SANDBOX, "no-sendmsg", "prctl", status=STATUS, complete=False)
    assert_carried_on(recording)
    assert recording.warnings("child") and not recording.is_complete()


def test_a_harmless_filter_is_followed_into_the_next_program(record):
    recording = record(SANDBOX, "no-ptrace", "seccomp", program("leak"))
    assert_carried_on(recording)
    assert len(recording.rows("summary")) == 2


@pytest.mark.parametrize("command", [[program("leak")], ["sh", "-c", f"{program('leak')}; echo $?"]])
def test_a_program_that_inherits_a_dangerous_filter_runs_untraced(record, command):
    recording = record(SANDBOX, "no-sockets", "prctl", *command, complete=False)
    assert len(recording.rows("summary")) == 1
    assert recording.warnings("inherits a seccomp filter|stepped aside")


@pytest.mark.parametrize("limit_mib", [1, 8])
@pytest.mark.parametrize("flags", [MCL_CURRENT, MCL_FUTURE, MCL_CURRENT | MCL_FUTURE,
                                   MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT, MCL_ONFAULT])
def test_mlockall_counts_and_locks_only_the_programs_memory(record_once, flags, limit_mib):
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < limit_mib * MIB or mmap.PAGESIZE != 4096:
        pytest.skip("not applicable: the hard limit on locked memory is lower, or pages are larger")
    recording = record_once(program("guest/locked_memory"), flags, limit_mib)
    assert recording.counts("guest/locked_memory.c", "thread") == (LEAKS, LEAKS)
    if flags & MCL_CURRENT:
        assert recording.result.stdout.startswith("locked") == (limit_mib == 8)
