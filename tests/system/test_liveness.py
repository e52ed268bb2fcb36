"""A busy daemon is waited for, a silent one is waited for once, and a crowd of idle processes costs it little."""

import array
import contextlib
import os
import resource
import signal
import socket
import time
from pathlib import Path

import pytest
from attaching import Puppet, Server, joining
from harness import (LEAKS, Process, Recording, child_named, children_of, has_ended, output_of, plugin, program,
                     status_of, stopped, wait_until)

LONGER_THAN_SILENCE = 6  # seconds; see WIRE_SILENCE_MS
CHURNED = 100000  # as in puppet.c
TRANSPORTS = ["shared", "stream"]
SLOW_DAEMON = {"LD_PRELOAD": program("daemon/slow_daemon.so")}


@contextlib.contextmanager
def stalled(name):
    """See tests/programs/daemon/slow_daemon.c."""
    Path(f"stall-{name}").touch()
    try:
        yield
    finally:
        Path(f"stall-{name}").unlink()


def wait_until_still(processes):
    """Returns once none has printed anything for longer than a silent daemon is waited for."""
    first_seen: dict = {}

    def is_still():
        now = time.monotonic()
        return now - first_seen.setdefault(tuple(process.text() for process in processes), now) > LONGER_THAN_SILENCE
    wait_until(is_still)


def order(puppet, *orders):
    """Does not wait for them to be carried out."""
    puppet.send("".join(f"{text}\n" for text in orders))
    puppet.orders += len(orders)


def is_waiting(puppet):
    return puppet.child.poll() is None and puppet.text().count("done\n") <= puppet.orders


def sleepers_under(pid):
    return [child for child in children_of(pid) if status_of(child).get("Name") == "sleep"]


@pytest.mark.slow
def test_a_daemon_whose_disk_stalls_loses_nothing():
    rounds = 50  # more than the daemon holds in memory
    with Server(env=SLOW_DAEMON) as server, contextlib.ExitStack() as stack:
        puppets = [stack.enter_context(Puppet(env=joining(server, transport))) for transport in TRANSPORTS]
        with stalled("disk"):
            for puppet in puppets:
                order(puppet, *["churn"] * rounds)
            wait_until_still(puppets)
            assert any(map(is_waiting, puppets))
        for puppet in puppets:
            puppet.assert_ends_well()
        recording = server.stop()
    recording.assert_complete()
    assert [site["allocs"] for site in recording.sites("puppet.c", "churn")] == [rounds * CHURNED] * len(puppets)


@pytest.mark.slow
def test_a_daemon_that_is_busy_is_waited_for_but_signals_are_not_held_back():
    with Server(env=SLOW_DAEMON) as server, contextlib.ExitStack() as stack:
        loading, exiting, interrupted = (
            [stack.enter_context(Puppet(env=joining(server, transport))) for transport in TRANSPORTS] for _ in range(3))
        with stalled("readers"):
            for puppet in loading:
                order(puppet, f"open {plugin('own_new')}", "run")
            for puppet in exiting:
                puppet.do("leak")
                puppet.child.stdin.close()
            for puppet in interrupted:
                order(puppet, *["churn"] * 10000)
            wait_until_still(loading + exiting + interrupted)
            assert all(map(is_waiting, loading + interrupted))
            assert all(puppet.child.poll() is None for puppet in exiting)
            for puppet in interrupted:
                os.kill(puppet.pid, signal.SIGTERM)
                assert puppet.wait().returncode == -signal.SIGTERM
        for puppet in loading:
            puppet.assert_ends_well(also="served 300\n")
        for puppet in exiting:
            puppet.assert_ends_well()
        recording = server.stop()
    assert recording.table("SELECT pid FROM warnings") == [(interrupted[-1].pid,)], "a killed stream loses its tail"
    for puppet in exiting:
        blocks = {row["kind"]: row["blocks"] for row in recording.rows("leaks", "--pid", puppet.pid)}
        assert "lost" in blocks and sum(blocks.values()) == LEAKS


@pytest.mark.slow
def test_a_tree_waits_once_for_a_daemon_that_is_stopped(record):
    """If each child waited, the script would pass the harness's limit on time."""
    children = 30
    script = f"echo waiting; read _; for _ in $(seq {children}); do {program('leak')}; done; echo finished"
    with record.start("sh", "-c", script) as process:
        process.expect("waiting")
        daemon = child_named(process.pid, "memtrackd")
        with stopped(daemon):
            result = process.finish()
    assert (result.returncode, result.stdout) == (0, "waiting\n" + "leaked\n" * children + "finished\n")
    assert "does not answer" in result.stderr
    wait_until(lambda: has_ended(daemon))
    recording = Recording(record.path)
    leakers = recording.sites("leak.c", "leak")
    assert [site["live_blocks"] for site in leakers] == [LEAKS] * children
    assert recording.warnings("memtrackd was stopped or silent")
    unscanned = recording.table("SELECT pid FROM warnings WHERE message LIKE '%could not be scanned%'")
    assert {(site["pid"],) for site in leakers} <= set(unscanned)


@pytest.mark.slow
def test_a_daemon_that_is_stopped_in_a_scan_lets_go_and_is_waited_for_again_later():
    with Server(env=SLOW_DAEMON) as server, contextlib.ExitStack() as stack:
        puppets = [stack.enter_context(Puppet(env=joining(server, transport))) for transport in TRANSPORTS]
        with stalled("readers"):
            for puppet in puppets:
                puppet.do("hold")
                puppet.child.stdin.close()
            with stopped(server.pid):
                for puppet in puppets:
                    puppet.assert_ends_well()
        wait_until(lambda: server.recording.warnings("memtrackd was stopped or silent"))
        output_of(*server.prefix(), program("leak"))
        recording = server.stop()
    assert len(recording.warnings("could not be scanned")) == len(puppets)
    assert [row["blocks"] for row in recording.rows("leaks") if row["kind"] == "lost"] == [LEAKS]


@pytest.mark.unprivileged
def test_a_silent_daemon_leaves_its_user_room_to_pass_descriptors():
    """The kernel lets a user have only as many descriptors on their way as the sender may have open."""
    if os.geteuid() == 0:
        pytest.skip("not applicable: root may pass any number of descriptors")
    limit = 64
    script = f"ulimit -n {limit}; for _ in $(seq {limit}); do {program('leak')}; done"
    sender, receiver = socket.socketpair()
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Server() as server, sender, receiver:
        with stopped(server.pid):
            os.utime(server.socket)
            output_of("sh", "-c", script, env=joining(server))
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, before[1]))
            try:
                sender.sendmsg([b"x"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0]))])
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, before)
        assert len(server.stop().sites("leak.c", "leak")) == limit


def test_a_full_queue_of_connections_is_waited_for():
    with Server(env=SLOW_DAEMON) as server, contextlib.ExitStack() as stack:
        with stopped(server.pid):
            with contextlib.suppress(BlockingIOError):
                while True:
                    filler = stack.enter_context(socket.socket(socket.AF_UNIX))
                    filler.setblocking(False)
                    filler.connect(str(server.socket))
            process = stack.enter_context(Process(program("leak"), env=joining(server)))
            wait_until(lambda: status_of(process.pid)["State"][0] in "SZ")
        assert process.finish().returncode == 0
        assert server.stop().counts("leak.c", "leak") == (LEAKS, LEAKS)


@pytest.mark.slow
def test_800_idle_processes_are_all_recorded_under_the_usual_limit_on_descriptors(record_once):
    count = 800
    script = f"for _ in $(seq {count}); do sleep 600 & done; echo started; wait"
    with Process("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *record_once.prefix(), "sh", "-c", script) as process:
        process.expect("started")
        recording = Recording(record_once.path)
        wait_until(lambda: recording.value("SELECT count(*) FROM processes WHERE command = 'sleep 600'") == count)
        for pid in sleepers_under(child_named(process.pid, "sh")):
            os.kill(pid, signal.SIGTERM)
        assert process.finish().returncode == 0
    recording.assert_complete()
    assert recording.value(f"SELECT count(*) FROM processes WHERE signal = {signal.SIGTERM.value}") == count


def test_the_reader_of_an_idle_process_sleeps_until_that_runs():
    def switches():
        return int(status_of(reader)["voluntary_ctxt_switches"])

    def sleeps_through_a_save():
        now = time.monotonic()
        return now - first_seen.setdefault(switches(), now) > 1.5
    first_seen: dict = {}
    with Server() as server:
        threads = set(os.listdir(f"/proc/{server.pid}/task"))
        with Puppet(env=joining(server)) as puppet:
            server.mark()
            (reader,) = set(os.listdir(f"/proc/{server.pid}/task")) - threads
            wait_until(sleeps_through_a_save)
            puppet.do("leak")
            # Left alone, the reader would sleep for 30 s.
            wait_until(lambda: server.recording.value("SELECT count(*) FROM allocations") == LEAKS, timeout=20)
