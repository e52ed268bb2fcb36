"""Which holder `leaks` names when the choice is not plain. test_hunts.py has one program for each kind of holder."""

import sys

import pytest
from attaching import Attachment
from harness import MEMTRACK, MIB, Recording, output_of, run, wait_until
from snapshotting import Target, snapshot

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace]

SPLIT = """
import time
RECENT, BY_NUMBER = [], {}
for number in range(600):
    payload = bytearray(100_000)
    if number % 2:
        RECENT.append(payload)
    else:
        BY_NUMBER[number] = payload
    time.sleep(0.002)
"""
# The same stack makes the rows that are kept and many more that are not. It waits for a snapshot at two of its steps.
AMONG_TEMPORARIES = """
import sys, time
def main():
    kept = []
    for step in range(1, 161):
        rows = [bytearray(50_000) for _ in range(300)]
        kept.extend(rows[:4])
        if step in (12, 48):
            print(f"step {step}", flush=True)
            sys.stdin.readline()
        del rows
        time.sleep(0.005)
main()
"""
SESSIONS = """
class Session:
    def __init__(self):
        self.scores = [float(number) for number in range(20)]
OLD = [Session() for _ in range(40_000)]
ready()
NEW = [Session() for _ in range(15_000)]
"""


def test_a_line_whose_blocks_are_split_has_no_one_holder(record_once):
    recording = record_once(sys.executable, "-c", SPLIT, compare=False)
    finding = recording.report("leaks")["findings"][0]
    assert finding["holder"] is None
    assert {holder["path"] for holder in finding["holders"]} == {"__main__.RECENT", "__main__.BY_NUMBER"}
    screen = output_of(MEMTRACK, "leaks", recording.path)
    assert "% in __main__.RECENT (list)" in screen and "No one variable keeps most" in screen


def test_a_larger_temporary_of_the_same_stack_is_not_the_holder(record_once):
    with record_once.start(sys.executable, "-c", AMONG_TEMPORARIES, flags=["--no-snapshots"]) as process:
        for step in (12, 48):
            process.expect(f"step {step}")
            recording = Recording(record_once.path)
            wait_until(lambda: recording.table("SELECT pid FROM processes"))
            output_of(MEMTRACK, "snapshot", recording.value("SELECT pid FROM processes"))
            process.send()
        assert process.finish().returncode == 0
    assert recording.rows("holders")[0]["path"] == "rows in main()"
    assert recording.report("leaks")["findings"][0]["holder"] == "kept in main()"


def test_without_a_snapshot_no_chain_through_python_is_printed(record_once):
    code = "import ctypes\nctypes.pythonapi.Py_IncRef(ctypes.py_object([bytes(5000) for _ in range(2000)]))"
    recording = record_once(sys.executable, "-c", code, flags=["--no-snapshots"], compare=False)
    screen = output_of(MEMTRACK, "leaks", recording.path, "--why", "--top", 1)
    assert "held by" not in screen and "memtrack snapshot PID" in screen
    why = recording.rows("leaks", "--why")[0]["why"]
    assert (why["holder"], why["root"], why["chain_is_certain"]) == (None, None, False)


def test_memory_that_no_recording_has_is_named_by_its_holder(tmp_path):
    with Target.python(SESSIONS) as target:
        first = snapshot(target.pid)
        target.step()
        second = snapshot(target.pid)
        with Attachment(target.pid) as attachment:
            wait_until(lambda: attachment.recording.table("SELECT 1 FROM memory"))
            attached = attachment.interrupt()
    for recording in (first, attached):
        report = recording.report("leaks")
        assert report["findings"] == []
        assert report["earlier_holders"][0]["path"] == "__main__.OLD"
        assert "is held by __main__.OLD (list), with Session objects" in report["verdict"]
    assert "__main__.OLD" in attached.result.stderr
    assert run(MEMTRACK, "leaks", attached.path, "--fail-on-growth=0").returncode == 0

    output_of(MEMTRACK, "merge", "-o", tmp_path / "both.db", first.path, second.path)
    (finding,) = Recording(tmp_path / "both.db").report("leaks")["findings"]
    assert (finding["kind"], finding["holder"], finding["what"]) == ("grew", "__main__.NEW", "Session")
    assert 12 < finding["bytes"] / MIB < 18
