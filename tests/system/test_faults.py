"""Space, memory or descriptors run out, or buffers are written over. The program is unharmed, and the recording says
what is missing."""

import contextlib
import json
import os
import resource
import signal

import pytest
from attaching import OWN_FAILURE, Puppet, Server, changed_code, descriptors_of, joining
from harness import (LEAKS, MEMTRACK, MIB, Process, Recording, child_named, line_of, output_of,
                     plugin, program, run, status_of, tool, wait_until)

ALL = (LEAKS, LEAKS)
HOARDER_RESULT = (5, "waiting\nfinished\n")
MORE_THAN_A_BUFFER = 100000  # as in starved.c


def wait_for_early_leaks(process, recording):
    process.expect("waiting")
    wait_until(lambda: recording.count_of_size("allocations", 91) == LEAKS)


def assert_ends_early(recording, reason):
    assert recording.warnings(f"ends early: .*{reason}"), recording.warnings()
    assert not recording.is_complete()
    assert recording.count_of_size("live_blocks", 91) == LEAKS
    assert recording.value("SELECT * FROM pragma_integrity_check") == "ok"


def test_the_disk_fills(record_once, tmp_path):
    """The disk is a tmpfs in a mount namespace, and `holder` keeps that alive."""
    unshare = [tool("unshare", "util-linux"), "--map-root-user", "--mount"]
    os.mkdir("disk")
    if run(*unshare, "mount", "-t", "tmpfs", "tmpfs", "disk").returncode != 0:
        pytest.skip("not applicable: this user may not mount a tmpfs in a namespace of its own")
    with Process(*unshare, "sh", "-c", "mount -t tmpfs -o size=2m tmpfs disk && echo mounted && exec cat") as holder:
        holder.expect("mounted")
        inside = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "--wd"]
        record_once.folder = tmp_path / "disk"
        result = run(*inside, *record_once.prefix(), program("hoarder"))
        assert (result.returncode, result.stdout) == HOARDER_RESULT
        assert "free some space" in result.stderr and "memtrackd: recorded" not in result.stderr
        run(*inside, "sh", "-c", "cat /dev/zero > disk/rest")
        report = json.loads(output_of(*inside, MEMTRACK, "summary", record_once.path, "--json"))
    assert not report["complete"] and any("free some space" in warning for warning in report["warnings"])


def test_the_file_reaches_its_size_limit(record):
    with record.start(program("hoarder")) as process:
        recording = Recording(record.path)
        wait_for_early_leaks(process, recording)
        resource.prlimit(child_named(process.pid, "memtrackd"), resource.RLIMIT_FSIZE, (MIB, MIB))
        result = process.finish()
    assert (result.returncode, result.stdout) == HOARDER_RESULT
    assert "File too large" in result.stderr
    assert_ends_early(recording, "File too large")


def allow_no_more_memory(pid):
    size = int(status_of(pid)["VmSize"].split()[0]) * 1024
    resource.prlimit(pid, resource.RLIMIT_AS, (size, size))


def test_the_daemon_runs_out_of_memory(record):
    with record.start(program("hoarder")) as process:
        recording = Recording(record.path)
        wait_for_early_leaks(process, recording)
        allow_no_more_memory(child_named(process.pid, "memtrackd"))
        result = process.finish()
    assert (result.returncode, result.stdout) == HOARDER_RESULT
    assert "out of memory" in result.stderr
    assert_ends_early(recording, "out of memory")


def test_the_next_daemon_keeps_the_reason_of_one_that_ran_out_of_memory():
    with Server() as server, Process(program("hoarder"), env=joining(server)) as process:
        wait_for_early_leaks(process, server.recording)
        allow_no_more_memory(server.pid)
        assert process.finish().returncode == HOARDER_RESULT[0]
        result = server.wait()
    assert result.returncode == OWN_FAILURE and "out of memory" in result.stderr
    with Server() as server:
        output_of(*server.prefix(), program("leak"))
        recording = server.stop()
    assert recording.counts("leak.c", "leak") == ALL
    assert len(recording.warnings("out of memory")) == len(recording.warnings("an earlier memtrackd")) == 1


def test_the_daemon_runs_out_of_descriptors(transport):
    with Server() as server, contextlib.ExitStack() as stack:
        first = stack.enter_context(Puppet(env=joining(server, transport)))
        limit = max(descriptors_of(server.pid)) + 24
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (limit, limit))
        crowd = [stack.enter_context(Puppet(env=joining(server, transport))) for _ in range(24)]
        first.do(f"open {plugin('first_twin')}", "run")
        for puppet in (first, *crowd):
            puppet.do("leak")
        for puppet in (first, *crowd):
            puppet.assert_ends_well()
        server.mark()
        output_of(*server.prefix(), program("leak"))
        recording = server.stop()
    recorded = [site["pid"] for site in recording.sites("puppet.c", "leak") if site["live_blocks"] == LEAKS]
    refused = [puppet.pid for puppet in crowd
               if recording.warnings(f"process {puppet.pid} was not traced: .*ran out of descriptors.*ulimit -n")]
    assert refused and sorted(recorded + refused) == sorted(puppet.pid for puppet in (first, *crowd))
    assert recording.counts("leak.c", "leak") == ALL


def test_the_program_runs_out_of_memory(record):
    recording = record(program("starved"), "memory", complete=False)
    assert recording.counts("starved.c", "thread") == ALL
    assert recording.counts("starved.c", "churn") == (MORE_THAN_A_BUFFER, 0)
    assert not recording.sites("starved.c", "failing")
    assert recording.warnings("was not traced: it had no memory") and not recording.is_complete()


def test_the_program_runs_out_of_descriptors(record):
    recording = record(program("starved"), "descriptors", complete=False)
    assert recording.counts("starved.c", "thread") == ALL
    assert recording.counts("starved.c", "churn") == (MORE_THAN_A_BUFFER, 0)
    assert recording.warnings("forked child was not traced.*Too many open files") and not recording.is_complete()


def bare_kib(threads=0):
    """The address space of a small program with that many threads."""
    return int(output_of(program("daemon/address_space"), threads))


def test_a_program_starts_with_no_room_for_the_buffers(record):
    recording = record("sh", "-c", f'ulimit -v {bare_kib() + 3000} && exec "$0"', program("leak"), complete=False)
    assert recording.warnings("leak was not traced: .*no memory")


def test_buffers_are_mapped_as_threads_need_them(record):
    """With too little to spare for a further buffer, the threads share one."""
    def record_threads(count, limit_kib):
        recording = record("sh", "-c", f'ulimit -v {limit_kib} && exec "$0" {count}', program("daemon/address_space"),
                           compare=False)
        blocks = [site["live_blocks"] for site in recording.sites("daemon/address_space.c", "thread")]
        assert blocks == ([count * LEAKS] * 2 if count else [])
        return int(recording.result.stdout)
    few, more_than_rings = 16, 1100
    added_kib = record_threads(0, "unlimited") - bare_kib()
    assert 4000 < added_kib < 10000
    record_threads(few, bare_kib(few) + added_kib + 2000)
    record_threads(more_than_rings, "unlimited")


def test_a_program_starts_with_one_descriptor_to_spare(record):
    recording = record("sh", "-c", 'ulimit -n 4 && exec cat "$0"', __file__, complete=False)
    assert recording.warnings("cat was not traced: .*descriptors")


def test_programs_that_write_over_their_buffers_spoil_no_other():
    obvious = ["everything", "zeros", "status", "rings"]
    with Server() as server, Puppet(env=joining(server)) as bystander:
        bystander.do("leak")
        pids = []
        for seed, part in enumerate(obvious + ["bits"] * 8):
            with Process(program("scribbler"), part, seed, env=joining(server)) as scribbler:
                result = scribbler.finish()
            assert (result.returncode, result.stdout, result.stderr) == (0, "finished\n", ""), part
            pids.append(scribbler.pid)
        bystander.do("leak")
        bystander.assert_ends_well()
        recording = server.stop()
    assert recording.counts("puppet.c", "leak") == (2 * LEAKS, 2 * LEAKS)
    dropped = [pid for pid, in recording.table("SELECT pid FROM warnings WHERE lost AND message LIKE '%no sense%'")]
    assert set(pids[:len(obvious)]) <= set(dropped) <= set(pids)
    for name in ("leaks", "hotspots", "peak", "growth", "rss", "errors", "modules"):
        assert not recording.report(name)["complete"]
    assert recording.value("SELECT count(*) FROM allocations") == recording.value("SELECT sum(allocs) FROM heaps")


def test_a_terabyte_with_three_pages_in_use_is_sampled_and_scanned(record_once):
    recording = record_once(program("sparse_terabyte"))
    if recording.result.stdout:
        pytest.skip("not applicable: this machine does not let a process map 1 TiB")
    (mapped,) = (row for row in recording.rows("rss") if row["part"] == "mmap")
    assert mapped["reserved_bytes"] == MIB * MIB and 0 < mapped["bytes"] < 8 * MIB
    held = line_of("sparse_terabyte.c", "held")
    assert [row["kind"] for row in recording.rows("leaks", "--all") if row["line"] == held] == ["reachable"]


@pytest.mark.tuned
def test_a_loading_thread_notices_that_the_daemon_is_dead(transport):
    with Server() as server, Puppet(env=joining(server, transport)) as puppet:
        assert changed_code(puppet.pid)
        os.kill(server.pid, signal.SIGKILL)
        server.wait()
        puppet.do(f"open {plugin('first_twin')}")
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()


@pytest.mark.slow
@pytest.mark.tuned
def test_a_loading_thread_goes_on_without_a_daemon_that_is_stopped():
    """Only the module that has an allocator leaves a blind spot."""
    with Server() as server, Puppet(env=joining(server)) as plain, Puppet(env=joining(server)) as pooled:
        os.kill(server.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        for puppet, name in ((plain, "first_twin"), (pooled, "own_new")):
            puppet.send(f"open {plugin(name)}\n")
            puppet.orders += 1
        for puppet in (plain, pooled):
            puppet.await_done()
        os.kill(server.pid, signal.SIGCONT)
        for puppet in (plain, pooled):
            puppet.do("leak")
            puppet.assert_ends_well()
        recording = server.stop()
    assert recording.table("SELECT pid FROM warnings WHERE message LIKE '%too slow%'") == [(pooled.pid,)]
    assert [site["live_blocks"] for site in recording.sites("puppet.c", "leak")] == [LEAKS, LEAKS]
