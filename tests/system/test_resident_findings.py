"""The findings that no live block explains. Those of free memory are in test_advice.py."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from attaching import Attachment, Puppet
from harness import MEMTRACK, MIB, SOURCE, Recorder, Recording, line_of, output_of, program, wait_until

STEPS = 8
TOTAL = STEPS * 8 * MIB
MARGIN = 10 * MIB  # the last step may be taken for the tear-down
SOURCE_FILE = "resident_steps.c"
MODES = "block mapping globals unjoined living named memfd mapped sysv joined unlinked instruction".split()

pytestmark = pytest.mark.slow


def take_steps(puppet, recording):
    """Each step is sampled before the next, however seldom the daemon gets to that."""
    for step in range(STEPS + 1):
        output_of(MEMTRACK, "mark", f"step{step}", recording.path)
        wait_until(lambda: recording.value(
            "SELECT count(*) FROM memory WHERE process_id = (SELECT max(id) FROM processes)"
            " AND ms > (SELECT max(ms) FROM marks)"))
        if step < STEPS:
            puppet.do("")


def record_steps(record, *command):
    with Puppet(*record.prefix(), *command) as puppet:
        recording = Recording(record.path)
        try:
            take_steps(puppet, recording)
        finally:
            result = puppet.finish()  # so that it removes its segments
    assert result.returncode == 0, result.stderr
    return recording


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """One for each mode. They are made together, since nearly all their time goes in waiting for samples."""
    with ThreadPoolExecutor(len(MODES) // 2) as pool:
        recorders = {mode: Recorder(tmp_path_factory.mktemp(mode)) for mode in MODES}
        return {mode: pool.submit(record_steps, recorders[mode], program("resident_steps"), mode) for mode in MODES}


def findings_of(recording, *arguments):
    return recording.report("leaks", *arguments)["findings"]


def only_finding(recording, kind, marker=None):
    (finding,) = findings_of(recording)
    assert (finding["kind"], finding["line"]) == (kind, marker and line_of(SOURCE_FILE, marker))
    return finding


@pytest.mark.parametrize("mode, marker, what", [
    ("block", "block", "one block of 256.0 MiB"),
    ("mapping", "mapping", "one mapping of 256.0 MiB"),
    ("globals", None, "the globals of resident_steps"),
])
def test_what_was_allocated_once_and_is_filling_says_where_it_will_stop(recordings, mode, marker, what):
    finding = only_finding(recordings[mode].result(), "filling", marker)
    assert finding["what"] == what and finding["bytes"] == pytest.approx(TOTAL, abs=MARGIN)
    assert finding["bytes_per_second"] and "stop at 256.0 MiB" in " ".join(finding["advice"])


@pytest.mark.parametrize("mode, words", [("unjoined", "never joined"), ("living", "have not ended")])
def test_threads_that_pile_up_have_the_line_that_created_them(recordings, mode, words):
    recording = recordings[mode].result()
    finding = only_finding(recording, "stacks", "thread")
    assert finding["what"] == "thread stacks" and finding["bytes"] > 400 * 16 * 1024
    assert words in " ".join(output_of(MEMTRACK, "leaks", recording.path).split())
    Path("known").write_text(f"leak:{SOURCE_FILE}\n")
    assert findings_of(recording, "--suppressions", "known") == []


@pytest.mark.parametrize("mode, marker, remedy", [
    ("named", "segment", "shm_unlink"),
    ("memfd", "segment", "Close"),
    ("mapped", "segment", "Unmap"),
    ("sysv", None, "IPC_RMID"),
])
def test_shared_memory_that_is_never_given_back(recordings, mode, marker, remedy):
    finding = only_finding(recordings[mode].result(), "shared", marker)
    assert finding["bytes"] == pytest.approx(TOTAL, abs=MARGIN) and remedy in finding["advice"][0]


@pytest.mark.parametrize("mode", ["joined", "unlinked"])
def test_threads_and_segments_that_are_cleaned_up_are_no_finding(recordings, mode):
    assert findings_of(recordings[mode].result()) == []


def test_growth_that_no_hook_sees_is_a_finding_unless_a_filter_leaves_it_out(recordings):
    recording = recordings["instruction"].result()
    assert only_finding(recording, "unexplained")["bytes"] == pytest.approx(TOTAL, abs=MARGIN)
    assert findings_of(recording, "--heap", "malloc") == []
    assert findings_of(recording, "--to", "step1") == []


@pytest.mark.ptrace
def test_growth_inside_memory_from_before_an_attach_is_a_finding():
    with Puppet(program("resident_steps"), "block") as puppet, Attachment(puppet.pid) as attachment:
        take_steps(puppet, attachment.recording)
        puppet.finish()
        finding = only_finding(attachment.ended(), "unexplained")
    assert "before the attach" in finding["what"] and finding["bytes"] == pytest.approx(TOTAL, abs=MARGIN)


@pytest.mark.tuned
def test_a_worker_copies_the_objects_that_it_reads_unless_they_are_packed(record_once):
    command = (sys.executable, SOURCE / "tests/programs/python/reading_worker.py")
    findings = findings_of(record_steps(record_once, *command))
    (finding,) = (finding for finding in findings if finding["kind"] == "copy_on_write")
    assert finding["line"] == line_of("python/reading_worker.py", "names")
    assert finding["bytes"] > 50 * MIB and "bytes object" in finding["advice"][-1]
    packed = record_steps(record_once, *command, "packed")
    assert findings_of(packed) == [] and packed.value("SELECT max(copy_on_write) FROM memory") < 8 * MIB
