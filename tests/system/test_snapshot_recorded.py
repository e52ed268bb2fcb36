"""The snapshots that the daemon takes of a process that it records: when, and how they are joined to the stacks."""

import os
import signal
import sqlite3
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from attaching import Attachment, Server
from harness import (MEMTRACK, MEMTRACKD, MIB, Process, Recording, line_of, output_of, program, run, status_of, stopped,
                     wait_until)
from snapshotting import Snapshot, Target
from test_out_of_memory import memory_limit

pytestmark = [pytest.mark.ptrace, pytest.mark.tuned]

# goes_on() pauses, and is true until a line of input comes.
PRELUDE = "import os, select, sys\ndef goes_on(): return not select.select([sys.stdin], [], [], 0.004)[0]\n"


def script(code):
    path = Path("script.py").resolve()
    path.write_text(PRELUDE + textwrap.dedent(code))
    return [sys.executable, path]


def marked_line(path="script.py"):
    (number,) = (number for number, line in enumerate(Path(path).read_text().splitlines(), 1) if "# allocates" in line)
    return number


def reasons_of(recording):
    """A file that is only just being made has none."""
    result = run(MEMTRACK, "sql", recording.path, "SELECT 1")
    return [reason for reason, in recording.table("SELECT reason FROM snapshots ORDER BY process_id, snapshot")
            ] if result.returncode == 0 else []


def kinds_of_findings(recording):
    return [finding["kind"] for finding in recording.report("leaks")["findings"]]


def held_from(recording, file, line):
    """The bytes from a line that each holder has in the latest snapshot, by the holder's path."""
    return dict(recording.table(f"""
        SELECT path, sum(s.bytes) FROM holder_stacks s JOIN holders USING (process_id, snapshot, holder)
        WHERE snapshot = (SELECT max(snapshot) FROM snapshots)
          AND s.stack_id IN (SELECT stack_id FROM stack_frames WHERE file GLOB '*{file}' AND line = {line})
        GROUP BY path"""))


def test_a_request_goes_into_the_recording_with_the_stacks_of_every_heap(record):
    code = """
        BUFFERS = [bytes(567) for _ in range(50_000)]
        FLOATS = [float(number) for number in range(300_000)]"""
    with Target.python(code, prefix=record.prefix("--no-snapshots")) as target:
        recording = Snapshot(record.path)
        pid = wait_until(lambda: recording.table("SELECT pid FROM processes"))[0][0]
        assert "__main__.BUFFERS" in output_of(MEMTRACK, "snapshot", pid)
        output_of(MEMTRACK, "snapshot", pid, "--stop")
        assert recording.table("SELECT snapshot, reason, still FROM snapshots") == [
            (1, "requested", 0), (2, "requested", 1)]
        assert target.finish().returncode == 0
    if record.transport == "shared":  # a stream holds the latest records back
        assert recording.table("SELECT heap, s.blocks FROM holder_stacks s JOIN holders USING (snapshot, holder)"
                               " WHERE path = '__main__.BUFFERS' AND number = 1") == [("malloc", 50_000)] * 2
        assert held_from(recording, "target*.py", 4)["__main__.FLOATS"] == pytest.approx(12_000_000, rel=0.5)


def test_a_function_that_grows_has_its_holder_though_the_program_is_killed(record_once):
    command = script("""
        def train():
            history = []
            while goes_on():
                history.append(bytearray(50_000))  # allocates
        train()""")
    with record_once.start(*command) as process:
        recording = Recording(record_once.path)
        wait_until(lambda: len(reasons_of(recording)) >= 2)
        os.kill(recording.value("SELECT pid FROM processes"), signal.SIGKILL)
        process.wait()
    assert set(reasons_of(recording)) == {"growth"}
    assert list(held_from(recording, "script.py", marked_line())) == ["history in train()"]
    sizes = [size for size, in recording.table("SELECT retained_bytes FROM holders WHERE path = 'history in train()'"
                                               " ORDER BY snapshot")]
    assert all(later > 1.5 * earlier for earlier, later in zip(sizes, sizes[1:])), sizes


@pytest.mark.parametrize("ending", ["pass", "sys.exit()", "os._exit(0)"])
def test_the_last_snapshot_is_taken_while_the_modules_are_whole(ending):
    command = script(f"""
        KEPT = []
        is_last = False
        while not is_last:
            is_last = not goes_on()
            KEPT += [bytearray(20_000) for _ in range(4 * len(KEPT) + 500 if is_last else 1)]  # allocates
        print(len(KEPT), flush=True)
        {ending}""")
    with Server() as server, Process(*server.prefix(), *command) as process:
        recording = Snapshot(server.recording.path)
        wait_until(lambda: reasons_of(recording))
        pid = recording.value("SELECT pid FROM processes")
        with stopped(server.pid):  # so that it learns of the last growth only when the program waits at its end
            process.send()
            count = int(process.expect(r"(\d+)\n")[1])
            wait_until(lambda: status_of(pid)["State"][0] in "St")
        assert process.wait().returncode == 0
        server.stop()
    assert reasons_of(recording)[-1] == "teardown"
    row = recording.holder("__main__.KEPT")
    assert row["line"] == marked_line()
    assert row["retained_bytes"] == pytest.approx(count * 20_000, rel=0.05)


def test_the_wait_for_the_last_snapshot_is_no_rest_in_which_free_memory_is_kept(record_once):
    command = script("""
        import time
        started = time.monotonic()
        pairs = [(bytes([1]) * 100_000, bytes([1]) * 600) for _ in range(500)]
        sys.stdin.readline()
        small = [pair[1] for pair in pairs]
        del pairs
        time.sleep(0.7 + (time.monotonic() - started) / 2)  # a rest is judged by the time before it""")
    with record_once.start(*command, flags=["--no-snapshots"]) as process:
        recording = Recording(record_once.path)
        wait_until(lambda: run(MEMTRACK, "sql", recording.path, "SELECT 1").returncode == 0 and
                   recording.table("SELECT 1 FROM timeline WHERE live_bytes > 50000000"))
        output_of(MEMTRACK, "snapshot", recording.value("SELECT pid FROM processes"))
        assert process.finish().returncode == 0
    assert "allocator_free" in kinds_of_findings(recording)
    with closing(sqlite3.connect(recording.path)) as database, database:
        database.execute("UPDATE snapshots SET reason = 'teardown'")
    assert "allocator_free" not in kinds_of_findings(recording)


def test_a_few_kept_among_many_temporaries_of_one_line_have_their_holder(record_once):
    command = script("""
        def main():
            kept = []
            while goes_on():
                batch = [bytearray(20_000) for _ in range(1000)]  # allocates
                kept += batch[:5]
                del batch
        main()""")
    with record_once.start(*command) as process:
        recording = Recording(record_once.path)
        wait_until(lambda: reasons_of(recording) and
                   held_from(recording, "script.py", marked_line()).get("kept in main()", 0) > MIB)
        assert process.finish().returncode == 0


def test_a_buffer_is_its_variables_though_the_interpreter_points_to_it(record_once):
    command = script("""
        import io, time
        LOG = io.StringIO()
        os.set_blocking(0, False)
        while sys.stdin.buffer.raw.read(1) is None:
            LOG.write("x" * 100_000)
            time.sleep(0.004)""")
    with record_once.start(*command) as process:
        recording = Recording(record_once.path)
        wait_until(lambda: len(reasons_of(recording)) >= 2)
        os.kill(recording.value("SELECT pid FROM processes"), signal.SIGKILL)
        process.wait()
    assert recording.report("leaks")["findings"][0]["holder"] == "__main__.LOG"


def test_a_native_global_is_joined_to_the_line_that_allocates(record):
    with record.start(program("growing_list")) as process:
        recording = Recording(record.path)
        wait_until(lambda: reasons_of(recording))
        assert process.finish().returncode == 0
    assert list(held_from(recording, "growing_list.c", line_of("growing_list.c", "plan"))) == ["plans in growing_list"]


STEADY = """
    import collections, slow_import
    weights = [bytearray(1_000_000) for _ in range(8)]
    recent = collections.deque([], 6)
    for step in range(100):
        recent.append(bytearray(400_000 + step))
        goes_on()"""
SLOW_IMPORT = "import time\nTABLES = []\nfor _ in range(100): TABLES.append(bytearray(100_000)); time.sleep(0.004)\n"


def test_imports_and_a_steady_loop_get_no_snapshot(record_once):
    Path("slow_import.py").write_text(SLOW_IMPORT)
    with record_once.start(*script(STEADY)) as process:
        assert process.wait().returncode == 0
    assert reasons_of(Recording(record_once.path)) == []


def test_automatic_snapshots_can_be_turned_off(record_once):
    assert reasons_of(record_once(sys.executable, "-c", SLOW_IMPORT, flags=["--no-snapshots"], compare=False)) == []
    result = run(MEMTRACKD, "run", "--socket", "socket", "--no-snapshots", "true")
    assert "give --no-snapshots to 'memtrackd serve'" in result.stderr


def test_a_detach_explains_the_memory_from_before_the_attach():
    code = """
        KEPT = [bytes([number % 256]) * 10_000 for number in range(6000)]
        del KEPT[::3]"""
    with Target.python(code) as target, Attachment(target.pid) as attachment:
        wait_until(lambda: attachment.recording.table("SELECT 1 FROM memory"))
        recording = attachment.interrupt()
        assert target.finish().returncode == 0
    assert reasons_of(recording) == ["detach"]
    assert Snapshot(recording.path).holder("__main__.KEPT")["retained_bytes"] == pytest.approx(40_000_000, rel=0.05)
    ((live, free),) = recording.table("SELECT earlier_live_bytes, earlier_free_bytes FROM snapshots")
    assert (live, free) == (pytest.approx(42_000_000, rel=0.1), pytest.approx(20_000_000, rel=0.1))
    assert "memtrack holders" in recording.result.stderr


def test_a_request_finds_the_daemon_of_an_attached_process():
    with Server("--no-snapshots") as server, Target.python("KEPT = bytearray(9_000_000)") as target:
        server.attach(target.pid)
        assert "__main__.KEPT" in output_of(MEMTRACK, "snapshot", target.pid)
        assert reasons_of(server.stop()) == ["requested"]


def test_a_process_near_its_limit_gets_one_snapshot(record_once):
    command = script("KEPT = bytes([1]) * (320 << 20)\nsys.stdin.read()")
    with memory_limit(384 * MIB) as cgroup, Process(*record_once.prefix(), *cgroup, *command) as process:
        recording = Snapshot(record_once.path)
        wait_until(lambda: reasons_of(recording))
        assert process.finish().returncode == 0
    assert reasons_of(recording) == ["limit"]
    assert recording.holder("__main__.KEPT")["retained_bytes"] >= 320 * MIB
