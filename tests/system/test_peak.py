"""A process's one peak: the report, the gate, and the last lines of `run`. The steps are those of spikes.c."""

import gzip
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from attaching import Attachment
from harness import (MEMTRACK, MIB, SOURCE, Process, Recording, child_named, has_ended, line_of, output_of, program,
                     run, stopped, wait_until)

SPIKES = program("spikes")


def lines_at_peak(recording, *arguments):
    """Those of a MiB or more, as (line, MiB)."""
    rows = recording.report("peak", *arguments)["process_peak"]
    assert [row["bytes"] for row in rows] == sorted((row["bytes"] for row in rows), reverse=True)
    return [(row["line"], row["bytes"] / MIB) for row in rows if row["bytes"] >= MIB]


def expect(**mebibytes):
    return [(line_of("spikes.c", marker), pytest.approx(size, abs=5)) for marker, size in mebibytes.items()]


def trips(recording, limit, *arguments):
    result = run(MEMTRACK, "peak", recording.path, f"--fail-on-peak={limit}", *arguments)
    assert result.returncode in (0, 1) and ("--fail-on-peak" in result.stderr) == bool(result.returncode), result.stderr
    return bool(result.returncode)


@pytest.fixture
def spikes(record_once):
    return lambda steps, **options: record_once(SPIKES, *steps.split(), compare=False, **options)


def forget_what_0_1_0_lacked(recording):
    with closing(sqlite3.connect(recording.path)) as database:
        database.executescript("DROP TABLE high_water; DROP TABLE resident; DROP TABLE failures; DROP TABLE kills")


def test_the_peak_adds_up_heaps_and_counts_only_what_is_resident(spikes):
    recording = spikes("untouched=2000 hold=40 fill=100 spike=60 hold=1")
    assert lines_at_peak(recording) == expect(reserve=100, spike=60, hold=40)
    first = recording.report("peak")["process_peak"][0]
    assert (first["heap"], first["module"], first["pid"]) == ("mmap", "spikes", recording.summary()["pid"])
    assert first["rss"] == pytest.approx(205 * MIB, abs=10 * MIB)
    assert trips(recording, "190M") and not trips(recording, "210M")
    assert trips(recording, "1G", "--heap", "malloc"), "a heap's own peak is of requested bytes"
    assert recording.rows("peak", "--heap", "malloc")[0]["line"] == line_of("spikes.c", "untouched")
    text = output_of(MEMTRACK, "peak", recording.path)
    assert text.index("Resident memory peaked at") < text.index(f"spikes.c:{first['line']}") < text.index("malloc")
    assert "Resident memory" not in output_of(MEMTRACK, "peak", recording.path, "--heap", "malloc")


def test_an_old_recording_tells_an_untouched_block_by_its_size(spikes):
    recording = spikes("untouched=2000 hold=60")
    forget_what_0_1_0_lacked(recording)
    assert lines_at_peak(recording) == expect(hold=60)


@pytest.mark.parametrize("step, is_old", [("spike", False), ("map", False), ("spike", True)])
def test_a_spike_between_two_samples_is_not_missed(record_once, step, is_old):
    with record_once.start(SPIKES, "hold=20", "wait", f"{step}=100", "wait") as process:
        process.expect("waiting")
        recording = Recording(record_once.path)
        wait_until(lambda: recording.value("SELECT total(heap_live) FROM memory") >= 20 * MIB)
        with stopped(child_named(process.pid, "memtrackd")):
            process.send()
            process.expect("waiting\nwaiting")
        assert process.finish().returncode == 0
    assert recording.value("SELECT max(rss) FROM memory") < 50 * MIB
    if is_old:
        forget_what_0_1_0_lacked(recording)
    assert lines_at_peak(recording) == expect(**{step: 100}, hold=20)
    assert trips(recording, "110M") and not trips(recording, "130M")


@pytest.mark.parametrize("flags", [[], ["--sample=64K"]])
def test_a_huge_block_that_comes_and_goes_untouched_is_no_peak(spikes, flags):
    recording = spikes("fleeting=2000 spike=200 hold=50", flags=flags)
    assert lines_at_peak(recording)[0][0] == line_of("spikes.c", "spike")
    assert not trips(recording, "300M")


def test_memory_that_an_allocator_keeps_is_blamed_on_the_blocks_that_it_held(spikes):
    recording = spikes("freed=100 fill=40")
    assert lines_at_peak(recording) == expect(freed=100)
    assert "keeping freed memory" in output_of(MEMTRACK, "peak", recording.path)
    assert trips(recording, "130M") and not trips(recording, "160M")


def test_a_window_has_its_own_peak(spikes):
    recording = spikes("hold=10 spike=120 middle lesser=50 end spike=90")
    assert lines_at_peak(recording, "--to", "middle") == expect(spike=120, hold=10)
    assert lines_at_peak(recording, "--from", "middle", "--to", "end") == expect(lesser=50, hold=10)
    assert lines_at_peak(recording, "--from", "end") == expect(spike=90, hold=10)
    assert not trips(recording, "80M", "--from", "middle", "--to", "end") and trips(recording, "80M", "--from", "end")


def test_a_filter_on_stacks_shows_its_part_of_the_whole_peak(spikes):
    recording = spikes("hold=30 fill=60")
    assert lines_at_peak(recording, "--under", "reserve") == expect(reserve=60)
    assert lines_at_peak(recording, "--module", "spikes") == expect(reserve=60, hold=30)
    assert lines_at_peak(recording, "--module", "libc") == []
    assert trips(recording, "50M", "--under", "reserve") and not trips(recording, "70M", "--under", "reserve")


def test_the_process_that_took_most_leads_and_not_one_that_inherited_it(spikes):
    recording = spikes("hold=100 fork lesser=30")
    parent, child = recording.rows("summary")
    assert lines_at_peak(recording) == expect(hold=100, lesser=30)
    assert lines_at_peak(recording, "--pid", child["pid"]) == expect(lesser=30)
    text = output_of(MEMTRACK, "peak", recording.path)
    assert text.index(f"In pid {parent['pid']}") < text.index(f"pid {child['pid']} peaked") < text.index("its parent")


def test_the_gate_leaves_out_what_any_process_has(record_once):
    recording = record_once(program("leak"))
    peak = recording.summary()["peak_bytes"]
    assert trips(recording, peak - 1) and not trips(recording, peak)


@pytest.mark.ptrace
@pytest.mark.tuned
def test_a_peak_from_before_an_attach_is_not_the_recordings():
    with Process(SPIKES, "spike=200", "wait", "lesser=60", "wait") as process:
        process.expect("waiting")
        with Attachment(process.pid) as attachment:
            process.send()
            process.expect("waiting\nwaiting")
            recording = attachment.interrupt()
    assert lines_at_peak(recording) == expect(lesser=60)
    assert not trips(recording, "100M")


@pytest.mark.tuned
def test_a_python_program_leads_with_its_lines_and_a_pool_counts_once(record_once):
    Path("job.py").write_text("import mmap\n"
                              "floats = [[float(number) for number in range(50)] for _ in range(40_000)]\n"
                              "shared = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)\n"
                              "text = b'x' * (30 << 20)\n")
    recording = record_once(sys.executable, "job.py", flags=["--python-objects"], compare=False)
    rows = recording.report("peak")["process_peak"]
    assert [(Path(row["file"]).name, row["line"], row["heap"]) for row in rows[:2]] == [
        ("job.py", 2, "python"), ("job.py", 4, "python")]
    assert 85 * MIB < sum(row["bytes"] for row in rows) < rows[0]["rss"]


def test_a_released_recording_has_a_peak():
    Path("old.db").write_bytes(gzip.decompress((SOURCE / "tests/recordings/release-0.1.0.db.gz").read_bytes()))
    recording = Recording("old.db")
    first = recording.report("peak")["process_peak"][0]
    (by_heap,) = recording.rows("peak", "--by", "python", "--pid", first["pid"])[:1]
    assert Path(first["file"]).name == "job.py" and first["line"] == by_heap["line"]
    assert first["bytes"] == pytest.approx(by_heap["bytes"], rel=0.05)


def keeps_a_spike_when_killed_after_it(recorder):
    """The spike follows a regular commit, so the next of those comes too late."""
    with recorder.start(SPIKES, "hold=20", "wait", "spike=300", "wait") as process:
        process.expect("waiting")
        recording = Recording(recorder.path)
        daemon = child_named(process.pid, "memtrackd")
        wait_until(lambda: recording.value("SELECT total(peak_bytes) FROM heaps") >= 20 * MIB)
        process.send()
        process.expect("waiting\nwaiting")
        time.sleep(0.15)
        os.kill(daemon, signal.SIGKILL)
        wait_until(lambda: has_ended(daemon))
        os.kill(recording.summary()["pid"], signal.SIGKILL)
        last_lines = process.wait().stderr
    assert "the program was killed too" in last_lines
    return lines_at_peak(recording) == expect(spike=300, hold=20) and "peaked at 32" in last_lines


def test_a_fast_rise_is_committed_at_once(record_once):
    """A loaded machine may not run the daemon in time, so it has several chances."""
    assert any(keeps_a_spike_when_killed_after_it(record_once) for _ in range(10))
