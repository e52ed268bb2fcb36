"""The first screen of `leaks`: its form, its windows, and its gate. test_hunts.py has one program for each cause."""

import re

import pytest
from harness import MEMTRACK, MIB, SOURCE, Recorder, Recording, line_of, output_of, program, run, wait_until

pytestmark = pytest.mark.tuned

PHASES = ("/usr/bin/python3", SOURCE / "tests/programs/python/phases.py")
LEAKED = 250 * 200_000
KEYS = {"kind", "bytes", "bytes_per_second", "pid", "process_id", "host", "rank", "heap", "device", "module",
        "function", "file", "line", "source", "what", "holder", "advice"}


def marked(marker):
    return line_of("python/phases.py", marker)


def findings_of(recording, *arguments):
    """The kind and the line of each."""
    return [(finding["kind"], finding["line"]) for finding in recording.report("leaks", *arguments)["findings"]]


def gate(recording, *arguments):
    return run(MEMTRACK, "leaks", recording.path, "--fail-on-growth=1M/min", *arguments).returncode


@pytest.fixture
def phases(record_once):
    return lambda *names: record_once(*PHASES, *names, compare=False)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A leak with a trickle before it, and an idle spell and a late import after it."""
    return Recorder(tmp_path_factory.mktemp("story"))(*PHASES, "trickle", "leak", "idle", "load_modules", compare=False)


def test_a_finding_has_the_amount_the_line_its_text_and_what_to_change(story):
    report = story.report("leaks")
    (finding,) = report["findings"]
    assert KEYS <= set(finding)
    assert (finding["kind"], finding["function"], finding["line"]) == ("growing", "leak", marked("leak"))
    assert finding["bytes"] == pytest.approx(LEAKED, rel=0.03)
    seconds = (finding["to_ms"] - finding["from_ms"]) / 1000
    assert finding["bytes_per_second"] == pytest.approx(LEAKED / seconds, rel=0.5)
    assert finding["source"].startswith("KEPT.append(bytearray(BLOCK))")
    assert (finding["what"], finding["heap"], finding["holder"]) == ("bytearray", "malloc", "__main__.KEPT")
    assert finding["advice"] and report["rows"][0]["kind"] == "growing"
    assert gate(story) == 1


def test_the_text_fits_one_screen_and_the_table_is_under_by_site(story):
    text = output_of(MEMTRACK, "leaks", story.path, env={"COLUMNS": 80})
    assert len(text.splitlines()) <= 24
    assert re.search(r"(?m)^4\d\.\d MiB keeps growing, by .* a second\.$", text)
    assert "KEPT.append(bytearray(BLOCK))" in text and "KIND" not in text
    assert re.search(r"(?m)^growing +4\d\.\d MiB", output_of(MEMTRACK, "leaks", story.path, "--by", "site"))


def test_a_window_is_honoured(story):
    assert findings_of(story, "--from", "0s", "--to", "idle") == [("growing", marked("leak"))]
    assert findings_of(story, "--to", "trickle") == []
    assert findings_of(story, "--from", "leak") == []
    assert gate(story, "--from", "leak") == 0
    whole = story.report("leaks")["findings"][0]
    middle = (whole["from_ms"] + whole["to_ms"]) // 2
    window = ("--from", f"{whole['from_ms']}ms", "--to", f"{middle}ms")
    gained = story.rows("diff", "--by", "python", *window)[0]["bytes_delta"]
    assert story.report("leaks", *window)["findings"][0]["bytes"] == pytest.approx(gained, rel=0.03)


def test_a_window_may_be_too_short_to_judge(story):
    start = story.report("leaks")["findings"][0]["from_ms"]
    window = ("--from", f"{start + 100}ms", "--to", f"{start + 200}ms")
    report = story.report("leaks", *window)
    assert (report["findings"], report["too_early"]) == ([], True)
    assert "too short to judge" in output_of(MEMTRACK, "leaks", story.path, *window)


def test_a_window_may_end_just_past_the_top(phases):
    recording = phases("leak", "drop", "work", "work")
    fall = recording.value("SELECT ms FROM marks WHERE name = 'drop'")
    assert findings_of(recording, "--to", f"{fall + 30}ms")[0] == ("growing", marked("leak"))


def test_trivia_is_one_line_and_passes_the_gate(record_once):
    recording = record_once(*PHASES, "trickle", flags=["--no-python-objects"], compare=False)
    assert findings_of(recording) == [] and gate(recording) == 0
    assert re.search(r"Too small to list: \d{3}\.\d KiB growing", output_of(MEMTRACK, "leaks", recording.path))


def test_a_leak_that_other_work_follows_has_no_rate_but_trips_the_gate(phases):
    recording = phases("leak", "work")
    (finding,) = recording.report("leaks")["findings"]
    assert (finding["kind"], finding["line"], finding["bytes_per_second"]) == ("grew", marked("leak"), None)
    assert gate(recording) == 1


def test_a_line_that_goes_on_importing_is_no_one_off(phases):
    assert findings_of(phases("load_plugins"))[0] == ("growing", marked("plugins"))


def test_growth_that_is_spread_over_many_lines_is_one_finding(phases):
    (finding,) = phases("compile_rules").report("leaks")["findings"]
    assert finding["kind"] == "growing" and finding["bytes"] == pytest.approx(LEAKED, rel=0.05)


def test_one_cause_in_several_workers_is_one_finding(phases):
    (finding,) = phases("leak_in_workers").report("leaks")["findings"]
    assert (finding["line"], finding["processes"]) == (marked("leak"), 3)
    assert finding["bytes"] == pytest.approx(3 * LEAKED, rel=0.05)


def test_a_suppressed_line_is_no_finding(story, tmp_path):
    (tmp_path / "known").write_text("leak:^leak$\n")
    assert findings_of(story, "--suppressions", "known") == []
    assert gate(story, "--suppressions", "known") == 0


def test_a_steady_leak_that_is_watched_is_too_early_to_judge_and_then_only_rises(record_once):
    amounts: list[int] = []

    def look():
        report = recording.report("leaks")
        if report["findings"]:
            (finding,) = report["findings"]
            assert (finding["kind"], finding["line"]) == ("growing", marked("endless"))
            amounts.append(finding["bytes"])
        else:
            assert not amounts and (report["too_early"] or "Nothing keeps growing" not in report["verdict"])
        return len(set(amounts)) >= 4 and amounts[-1] > 10 * MIB

    with record_once.start(*PHASES, "load_modules", "leak_until_told") as process:
        process.expect("leaking")
        recording = Recording(record_once.path)
        wait_until(look)
        assert process.finish().returncode == 0
    assert amounts == sorted(amounts)


def test_what_only_lost_blocks_hold_is_part_of_their_finding(record_once):
    report = record_once(program("reachability"), "main").report("leaks")
    lost = [finding for finding in report["findings"] if finding["kind"] == "lost"]
    totals = report["totals"]
    assert totals["indirect"]["blocks"]
    assert sum(finding["bytes"] for finding in lost) == totals["lost"]["bytes"] + totals["indirect"]["bytes"]
    assert lost == sorted(lost, key=lambda finding: -finding["bytes"])


def test_one_object_that_shutdown_leaves_is_no_leak_but_many_from_one_stack_are(record_once):
    """A stale pointer may hide a few of either."""
    leak = "ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytes(2000)))\n"
    recording = record_once(PHASES[0], "-c", "import ctypes\n" + leak * 20 + "for _ in range(20): " + leak)

    def lines(*flags):
        rows = recording.rows("leaks", "--by", "python", *flags)
        return {row["line"] for row in rows if row["kind"] == "lost" and not row["suppressed"] and row["bytes"] > 2000}

    assert lines() == {22}
    assert len(lines("--no-built-in-suppressions")) > 10
