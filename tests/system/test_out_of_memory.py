"""Requests for memory that fail, and processes that are killed."""

import os
import re
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from attaching import Attachment
from harness import MIB, SIGNAL_BASE, Process, Recording, line_of, program, wait_until

FAILING = program("failing_requests")
SPIKES = program("spikes")
TOO_MUCH = 1 << 60  # as in failing_requests.cc
KILLED = SIGNAL_BASE + signal.SIGKILL
POOL = [f"--hook=pool:{hook}" for hook in ("alloc pool_take(size)", "alloc pool_demand(size)",
                                           "alloc pool_ration(size)", "free pool_give(block)")]


def failures_of(recording):
    """Those that the program did not get over, each as (heap, bytes, count)."""
    rows = recording.sql("SELECT * FROM failures WHERE count > recovered AND NOT reservation ORDER BY number")
    return [(row["heap"], row["bytes"], row["count"]) for row in rows]


def findings_of(recording, *arguments):
    """Each as (line, bytes)."""
    findings = recording.report("leaks", "--top", 0, *arguments)["findings"]
    return [(finding["line"], finding["bytes"]) for finding in findings if finding["kind"] == "out_of_memory"]


def line(marker):
    return line_of("failing_requests.cc", marker)


@pytest.mark.parametrize("flags, allocator", [([], ""), (["--sample=1M"], ""), (["--check"], ""),
                                              pytest.param([], "libjemalloc.so.2", marks=pytest.mark.tuned)])
def test_each_failure_is_recorded_once_and_errno_is_kept(record_once, flags, allocator):
    recording = record_once(FAILING, "each", flags=flags, env={"LD_PRELOAD": allocator})
    assert failures_of(recording) == [
        ("malloc", TOO_MUCH + 1, 1), ("malloc", 2 * TOO_MUCH + 2, 1), ("malloc", TOO_MUCH + 3, 1),
        ("malloc", TOO_MUCH + 4, 1), ("malloc", TOO_MUCH + 5, 1), ("mmap", TOO_MUCH + 6, 1),
        ("malloc", TOO_MUCH + 7, 1), ("mmap", 2048 * MIB, 1)]
    assert [number for number, _ in findings_of(recording)] == [
        line(marker) for marker in ("calloc", "new", "mmap", "nothrow", "aligned", "realloc", "malloc", "mremap")]
    assert findings_of(recording, "--heap", "mmap") == [(line("mmap"), TOO_MUCH + 6), (line("mremap"), 2048 * MIB)]


@pytest.mark.tuned
def test_a_pool_that_fails_is_one_failure_whether_it_returns_or_throws(record):
    recording = record(FAILING, "pools", flags=POOL)
    assert failures_of(recording) == [("pool", TOO_MUCH + 1, 1), ("pool", TOO_MUCH + 2, 1), ("pool", 2 * MIB, 1)]


def test_probes_are_no_failures(record_once):
    recording = record_once(FAILING, "probes")
    assert recording.value("SELECT total(recovered) FROM failures") >= 7
    assert failures_of(recording) == [] and findings_of(recording) == []


@pytest.mark.parametrize("way", ["uncaught", "reservation"])
@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_a_request_that_the_program_dies_of_is_the_last_word(record_once, way, flags):
    recording = record_once("prlimit", "--core=0", FAILING, way, flags=flags, status=SIGNAL_BASE + signal.SIGABRT)
    assert findings_of(recording) == [(line(way), TOO_MUCH)]
    assert re.search(rf"ended by SIGABRT\n.*\n.*could not be allocated\n.*failing_requests.cc:{line(way)}\b",
                     recording.result.stderr)


def test_a_small_request_that_fails_is_blamed_on_what_is_held(record_once):
    finding = record_once(FAILING, "exhaust").report("leaks")["findings"][0]
    assert (finding["kind"], finding["bytes"], finding["line"]) == ("out_of_memory", 4000, line("exhaust"))
    assert re.match(rf"Hold less.* 1\d\.\d MiB came from .*failing_requests.cc:{line('exhaust')}", finding["advice"][0])


@pytest.mark.tuned
@pytest.mark.parametrize("flags", [[], ["--python-objects"]])
def test_a_memory_error_has_its_python_line(record_once, flags):
    Path("job.py").write_text("size = 1 << 55\nbuffer = bytes(size)\n")
    recording = record_once(sys.executable, "job.py", flags=flags, status=1)
    assert findings_of(recording) == [(2, pytest.approx(1 << 55))]
    assert recording.value("SELECT total(count) FROM failures") == 1


@pytest.mark.tuned
def test_a_million_failures_take_a_few_rows_and_the_latest_is_kept(record_once):
    recording = record_once(FAILING, "often", compare=False)
    failures = failures_of(recording)
    assert len(failures) == 256
    assert failures[0] == ("malloc", 2 ** 63 - 1, 1_000_000) and failures[-1] == ("malloc", 2 ** 63 - 600, 1)


def test_a_plain_kill_is_told_with_what_was_held_and_only_the_oom_killer_makes_a_finding(record_once):
    with record_once.start(SPIKES, "untouched=1000", "hold=50", "wait") as process:
        process.expect("waiting")
        recording = Recording(record_once.path)
        wait_until(lambda: recording.value("SELECT coalesce(max(heap_live), 0) FROM memory") >= 50 * MIB)
        os.kill(recording.summary()["pid"], signal.SIGKILL)
        result = process.wait()
    assert result.returncode == KILLED and findings_of(recording) == []
    assert re.search(r"killed by SIGKILL.* with 5\d\.\d MiB resident", result.stderr) and "OOM" not in result.stderr
    # Where no cgroup can be made, this and the unit test oom_watch_test stand in for the tests below.
    with closing(sqlite3.connect(recording.path)) as database, database:
        database.execute("UPDATE kills SET killer = 'oom'")
    assert findings_of(recording) == [(line_of("spikes.c", "hold"), pytest.approx(55 * MIB, abs=5 * MIB))]


@pytest.mark.tuned
def test_the_many_failures_of_a_process_that_has_used_up_its_memory_are_one_finding(record_once):
    Path("job.py").write_text("import resource\n"
                              "resource.setrlimit(resource.RLIMIT_DATA, (80 << 20, 80 << 20))\n"
                              "rows = None\n"
                              "while True: rows = (rows, {})\n")
    recording = record_once(sys.executable, "job.py", status=1, compare=False)
    assert recording.value("SELECT count(*) FROM failures") > 1
    assert [number for number, _ in findings_of(recording)] == [4]


@contextmanager
def memory_limit(size):
    """A command prefix that runs the rest in a cgroup of `size` bytes, inside the one that the tests run in."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_version_1 = "memory" in paths
    own = f"/sys/fs/cgroup/memory{paths['memory']}" if is_version_1 else f"/sys/fs/cgroup{paths.get('', '')}"
    folder = Path(own, f"memtrack-test-{os.getpid()}")
    limits = (["memory.limit_in_bytes", "memory.memsw.limit_in_bytes"] if is_version_1
              else ["memory.max", "memory.swap.max"])
    try:
        folder.mkdir()
    except OSError as error:
        pytest.skip(f"not applicable: this user cannot make a cgroup ({error.strerror})")
    try:
        if not (folder / limits[0]).exists():
            pytest.skip("not applicable: the memory controller is not delegated to this cgroup")
        (folder / limits[0]).write_text(str(size))
        if (folder / limits[1]).exists():
            (folder / limits[1]).write_text(str(size * is_version_1))
        yield ["sh", "-c", f'echo $$ > "{folder}/cgroup.procs" && exec "$@"', "sh"]
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


@pytest.fixture
def cgroup():
    with memory_limit(64 * MIB) as prefix:
        yield prefix


def kills_of(recording):
    return recording.table("SELECT killer, limit_bytes FROM kills ORDER BY process_id")


def test_the_oom_killer_is_named(record_once, cgroup):
    recording = record_once(*cgroup, SPIKES, "hold=10", "spike=500", status=KILLED, compare=False)
    assert kills_of(recording) == [("oom", 64 * MIB)]
    ((number, size),) = findings_of(recording)
    assert number == line_of("spikes.c", "spike") and 25 * MIB < size < 72 * MIB
    assert re.search("killed by the kernel's OOM killer with .* under a limit of 64.0 MiB", recording.result.stderr)


def test_only_the_child_that_the_oom_killer_took_is_put_down_to_it(record_once, cgroup):
    script = f"{SPIKES} hold=1 wait <&3 & {SPIKES} spike=500; kill -KILL $!; wait; {SPIKES} kill; true"
    with record_once.start(*cgroup, "sh", "-c", f"exec 3<&0; {script}") as process:
        result = process.wait()
    assert result.returncode == 0 and re.search(r"spike=500\) was killed by the kernel's OOM killer", result.stderr)
    recording = Recording(record_once.path)
    assert recording.table("SELECT command LIKE '%spike=500' FROM kills JOIN processes ON id = process_id"
                           " WHERE killer = 'oom'") == [(1,)]


@pytest.mark.ptrace
@pytest.mark.tuned
def test_an_attached_process_is_killed(cgroup):
    with Process(*cgroup, SPIKES, "wait", "spike=500") as process:
        process.expect("waiting")
        with Attachment(process.pid) as attachment:
            process.send()
            recording = attachment.ended()
    assert kills_of(recording) == [("oom", 64 * MIB)]
    assert "OOM killer" in recording.result.stderr
