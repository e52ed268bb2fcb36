"""Polars, whose allocator has no symbols, so that only its mappings are seen. scripts/check-conda installs it."""

import signal
from pathlib import Path

import pytest
from harness import MEMTRACK, MIB, SIGNAL_BASE, run
from test_conda_advice import DATA_PYTHON


def test_its_mappings_lead_the_peak_by_resident_size(record_once):
    Path("job.py").write_text("import polars\n"
                              "numbers = polars.int_range(0, 40_000_000, eager=True)\n")
    recording = record_once(DATA_PYTHON, "job.py", compare=False)
    first = recording.report("peak")["process_peak"][0]
    assert (first["heap"], first["line"], first["bytes"] / MIB) == ("mmap", 2, pytest.approx(305, rel=0.2))
    assert [run(MEMTRACK, "peak", recording.path, f"--fail-on-peak={limit}").returncode
            for limit in ("300M", "600M")] == [1, 0]


def test_a_reservation_that_it_dies_of_is_one_finding(record_once):
    Path("job.py").write_text("import polars\n"
                              "numbers = polars.int_range(0, 1 << 45, eager=True)\n")
    recording = record_once("prlimit", "--core=0", DATA_PYTHON, "job.py", status=SIGNAL_BASE + signal.SIGABRT,
                            compare=False)
    findings = [finding for finding in recording.report("leaks")["findings"] if finding["kind"] == "out_of_memory"]
    assert [(finding["line"], finding["bytes"]) for finding in findings] == [(2, pytest.approx(1 << 48, rel=0.3))]
