"""The sample of Python's objects that is taken by default, on Debian's interpreter."""

import pytest
from attaching import OWN_FAILURE, Attachment, Puppet, require_ptrace
from harness import MEMTRACK, MEMTRACKD, MIB, Recording, output_of, run
from object_cases import ABOUT_THE_AMOUNT, AMOUNT, LARGE, SCRIPT, ObjectCases, held_by

PYTHON = "/usr/bin/python3"
pytestmark = pytest.mark.tuned


class TestSystemPython(ObjectCases):
    @pytest.fixture
    def python(self):
        return PYTHON


def test_only_that_heap_is_marked_as_an_estimate(record_once):
    recording = record_once(PYTHON, SCRIPT, "keep")
    report = recording.report("summary")
    assert (report["estimated"], report["estimated_heaps"], report["warnings"]) == (False, ["python"], [])
    assert [(heap["heap"], heap["estimated"], heap["sample_bytes"]) for heap in report["rows"][0]["heaps"]] == [
        ("malloc", False, None), ("mmap", False, None), ("python", True, 32768)]
    for command in (["summary"], ["leaks", "--by", "site", "--all"]):
        text = output_of(MEMTRACK, *command, recording.path)
        assert "python (estimated)" in text and "malloc (estimated)" not in text
    for heap in ("python", "malloc"):
        assert ("estimates" in output_of(MEMTRACK, "hotspots", recording.path, "--heap", heap)) == (heap == "python")
        folded = output_of(MEMTRACK, "export", recording.path, "--format", "folded", "--heap", heap, "-o", "-")
        assert folded.startswith("[estimated]") == (heap == "python")
    output_of(MEMTRACK, "merge", recording.path, record_once("true").path, "-o", "merged.db")
    merged = Recording("merged.db")
    assert merged.report("summary")["estimated_heaps"] == ["python"]
    assert held_by(merged, "keep") == held_by(recording, "keep") == ABOUT_THE_AMOUNT


def test_the_scan_judges_mallocs_blocks_as_it_does_without_the_sample(record_once):
    sampled = record_once(PYTHON, SCRIPT, "lose")
    unsampled = record_once(PYTHON, SCRIPT, "lose", flags=["--no-python-objects"])
    assert unsampled.report("summary")["estimated_heaps"] == []
    for recording in (sampled, unsampled):
        totals = recording.report("leaks", "--heap", "malloc")["totals"]
        assert 45 <= totals["lost"]["blocks"] <= 50 and totals["lost"]["bytes"] == totals["lost"]["blocks"] * 701
        assert recording.value(f"SELECT count(*) FROM live_blocks WHERE heap = 'malloc' AND size = {LARGE}") >= 5000
    rows = sampled.rows("leaks", "--heap", "python", "--all")
    assert rows and {row["kind"] for row in rows} <= {"reachable", "growing"}


def test_large_objects_have_the_sites_that_they_have_without_the_sample(record_once):
    def sites(*flags):
        recording = record_once(PYTHON, SCRIPT, "large_kinds", flags=flags)
        return recording.table("SELECT count(DISTINCT offset), count(*) FROM live_blocks JOIN stack_frames"
                               " USING (stack_id) WHERE heap = 'malloc' AND depth = 0"
                               " AND (size BETWEEN 2100 AND 3002 OR size = 4008)"
                               " AND stack_id IN (SELECT stack_id FROM stack_frames WHERE function = 'large_kinds')")

    assert sites() == sites("--no-python-objects") != [(0, 0)]


def test_freed_objects_leave_the_sample(record_once):
    recording = record_once(PYTHON, SCRIPT, "drop")
    assert held_by(recording, "keep") == 0
    assert recording.summary("--heap", "python")["peak_bytes"] > AMOUNT * 0.75


def test_a_block_of_malloc_that_shrinks_is_counted_once(record_once):
    recording = record_once(PYTHON, SCRIPT, "shrink")
    assert (held_by(recording, "shrink", heap="malloc"), held_by(recording, "shrink")) == (10000 * 448, 0)


def test_a_line_that_reuses_its_own_objects_keeps_them(record_once):
    assert held_by(record_once(PYTHON, SCRIPT, "sift"), "record") == pytest.approx(40000 * 192, rel=0.35)


def test_a_thread_without_the_gil_leaves_the_sampled_objects_alone(record_once):
    if output_of(PYTHON, "-c", "import sys; print(sys.version_info[1])") >= "12":
        pytest.skip("not applicable: this interpreter crashes on such a call")
    recording = record_once(PYTHON, SCRIPT, "without_gil", flags=["--sample=1K"])
    heaps = recording.table("SELECT DISTINCT heap FROM allocations WHERE tid != pid")
    assert ("malloc",) in heaps and ("python",) not in heaps


def test_a_forked_child_has_only_its_own_objects(record_once):
    recording = record_once(PYTHON, SCRIPT, "fork")
    pids = recording.table("SELECT pid FROM processes")
    assert [held_by(recording, "keep", pid=pid) for (pid,) in pids] == [ABOUT_THE_AMOUNT] * 2


@pytest.mark.parametrize("scenario", ["traced", "interpreters"])
def test_beside_tracemalloc_and_a_second_interpreter(record_once, scenario):
    assert held_by(record_once(PYTHON, SCRIPT, scenario), "keep") == ABOUT_THE_AMOUNT


def test_hooks_that_tracemalloc_holds_on_to_serve_the_next_attach_in_its_own_way():
    require_ptrace()
    with Puppet(PYTHON, SCRIPT, "on_request") as target:
        with Attachment(target.pid) as attachment:
            target.do("keep(1 << 20)", "tracemalloc.start()")
            attachment.interrupt()
        with Attachment(target.pid, "--python-objects", path="exact.db") as attachment:
            target.do("KEPT.clear()", "keep(1 << 16)")
            exact = attachment.interrupt()
        target.do("tracemalloc.stop()")
        with Attachment(target.pid, "--force") as attachment:
            target.do("keep()")
            sampled = attachment.interrupt()
        target.assert_ends_well(status=0)
    assert exact.report("summary")["estimated_heaps"] == []
    assert held_by(exact, "keep") == 1 << 16
    assert held_by(sampled, "keep") == ABOUT_THE_AMOUNT


def test_hooks_that_tracemalloc_takes_away_are_missed_aloud_and_come_back_with_the_next_attach():
    require_ptrace()
    with Puppet(PYTHON, "-X", "tracemalloc", SCRIPT, "on_request") as target:
        with Attachment(target.pid) as attachment:
            target.do("tracemalloc.stop()", "keep()")
            unhooked = attachment.interrupt(complete=False)
        with Attachment(target.pid, path="again.db") as attachment:
            target.do("KEPT.clear()", "keep()")
            again = attachment.interrupt()
        target.assert_ends_well(status=0)
    assert unhooked.warnings("allocator was replaced")
    assert held_by(unhooked, "keep", heap="mmap") > AMOUNT / 2
    assert held_by(again, "keep") == ABOUT_THE_AMOUNT


def test_with_pythonmalloc_set_to_malloc_every_object_is_an_exact_block_of_malloc(record_once):
    recording = record_once(PYTHON, SCRIPT, "keep", env={"PYTHONMALLOC": "malloc"})
    assert held_by(recording, "keep", heap="malloc") == AMOUNT
    assert recording.report("summary")["estimated_heaps"] == []


def test_with_pythons_debugging_allocator(record_once):
    recording = record_once(PYTHON, SCRIPT, "keep", env={"PYTHONMALLOC": "debug"}, flags=["--check"])
    assert held_by(recording, "keep") == pytest.approx(AMOUNT * 96 / 64, rel=0.25)
    assert recording.table("SELECT kind FROM errors") == []


def test_sample_sets_the_interval_for_objects_too(record_once):
    recording = record_once(PYTHON, SCRIPT, "keep", flags=["--sample=8K"])
    assert recording.table("SELECT heap, sample_bytes FROM sampled_heaps ORDER BY number") == [
        ("malloc", 8192), ("python", 8192)]
    assert held_by(recording, "keep") == pytest.approx(AMOUNT, abs=2 * MIB)


def test_the_two_options_contradict_each_other():
    result = run(MEMTRACKD, "run", "--python-objects", "--no-python-objects", "--", "true")
    assert result.returncode == OWN_FAILURE and "contradict" in result.stderr
