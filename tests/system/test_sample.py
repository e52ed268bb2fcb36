"""--sample: its estimates are unbiased, are marked as estimates, and switch off what needs every block."""

import math

import pytest
from harness import MEMTRACK, MEMTRACKD, MIB, Process, Recording, line_of, output_of, program, run, wait_until

SOURCE = "sampled_sizes.c"
PROGRAM = program("sampled_sizes")
GAP = 2048
# By marker: how many blocks, their size, and whether they stay.
TRUTH = {"small": (400000, 16, False), "small-leak": (400000, 48, True), "medium": (20000, 3000, False),
         "before-growing": (50000, 300, False), "grown": (50000, 600, True), "handed": (100000, 200, False),
         "child": (400000, 40, True)}


def assert_estimates(recording, gap=GAP):
    """Within seven standard deviations, with a half for the rounding of each weight, so chance never fails it."""
    for marker, (blocks, size, stays) in TRUTH.items():
        site = recording.site(SOURCE, marker)
        chance = -math.expm1(-size / gap)
        margin = 7 * math.sqrt(blocks * ((1 - chance) / chance + chance / 4))
        assert abs(site["allocs"] - blocks) <= margin, marker
        assert site["bytes"] == site["allocs"] * size
        assert (site["live_blocks"], site["live_bytes"]) == (site["allocs"] * stays, site["bytes"] * stays), marker


@pytest.fixture
def sampled(record_once):
    return record_once(PROGRAM, flags=[f"--sample={GAP}"])


def test_estimates_match_the_truth(record):
    recording = record(PROGRAM, flags=["--sample=2K"])
    assert_estimates(recording)
    assert recording.counts(SOURCE, "large") == (20, 20), "a block far above the gap is always taken"
    assert recording.counts(SOURCE, "mapping") == (1, 1)
    assert recording.value("SELECT count(*) FROM allocations") < 100000


def test_more_live_samples_than_the_tracer_can_remember(record_once):
    assert_estimates(record_once(PROGRAM, flags=["--sample=16"]), 16)


@pytest.mark.tuned
@pytest.mark.ptrace
def test_attach(tmp_path):
    recording = Recording(tmp_path / "attached.db")
    with Process(PROGRAM, "wait") as target:
        target.expect("waiting")
        with Process(MEMTRACK, "attach", target.pid, "-o", recording.path, "--sample=2K") as attach:
            wait_until(lambda: "recording" in attach.text("stderr"))
            assert target.finish().returncode == 0 and attach.wait().returncode == 0
    assert_estimates(recording)


def test_events_and_windows_agree_with_the_totals(sampled):
    for totals in sampled.rows("summary"):
        where = f"WHERE heap = 'malloc' AND pid = {totals['pid']}"
        assert sampled.table(f"SELECT sum(weight), sum(size * weight) FROM allocations {where}") == [
            (totals["allocs"], totals["bytes"])]
        assert sampled.value(f"SELECT sum(size * weight) FROM live_blocks {where}") == totals["live_bytes"]
    for report, keys in (("hotspots", ("allocs", "bytes", "short_lived")), ("peak", ("blocks", "bytes"))):
        whole, window = ([[row[key] for key in keys] for row in sampled.rows(report, "--heap", "malloc", *options)]
                         for options in ([], ["--to", "1h"]))
        assert whole == window


def test_every_report_says_that_it_estimates(sampled, record_once):
    assert "estimate" in sampled.result.stderr
    for name in ("summary", "leaks", "hotspots", "peak", "modules", "growth", "rss", "errors"):
        report = sampled.report(name)
        assert report["estimated"] and "estimates" in report["warnings"][0] and "2.0 KiB" in report["warnings"][0]
        assert "are estimates" in output_of(MEMTRACK, name, sampled.path)
    assert "are estimates" in run(MEMTRACK, "hotspots", sampled.path, "--csv").stderr
    assert "are estimates" in run(MEMTRACK, "export", sampled.path, "--format", "folded", "-o", "out").stderr
    assert not record_once(program("leak")).report("summary")["estimated"]


def test_what_needs_every_block_is_off(sampled, record_once):
    rows = sampled.rows("leaks", "--all")
    assert {row["kind"] for row in rows} <= {"unscanned", "growing"} and sum(row["bytes"] for row in rows) > 60 * MIB
    assert "cannot be seen under --sample" in output_of(MEMTRACK, "errors", sampled.path)
    assert "double_free" in sampled.report("errors")["unchecked"]
    replay = run(MEMTRACK, "replay", sampled.path)
    assert replay.returncode == 2 and "without --sample" in replay.stderr
    with record_once.start(PROGRAM, "wait", flags=["--sample=1M"]) as process:
        process.expect("waiting")
        wait_until(lambda: Recording(record_once.path).value("SELECT count(sample_bytes) FROM processes"))
        scan = run(MEMTRACK, "leaks", record_once.path, "--scan")
        assert process.finish().returncode == 0
    assert scan.returncode == 2 and "without --sample" in scan.stderr


@pytest.mark.parametrize("flags, cause", [
    (["--sample=0"], "leave it out"), (["--sample=5G"], "to 4G"), (["--sample=often"], "often"),
    (["--sample=1M", "--check"], "--check needs every block")])
def test_wrong_settings(flags, cause):
    result = run(MEMTRACKD, "run", *flags, "--", "true")
    assert result.returncode == 125 and cause in result.stderr


def test_growth_is_found_and_turnover_is_not_taken_for_it(record_once):
    recording = record_once(program("caches"), 300, flags=["--sample=128K"], compare=False)
    rows = recording.rows("growth", "--heap", "malloc")
    assert [row["line"] for row in rows if row["trend"] == "growing"] == [line_of("caches.c", "unbounded")]
