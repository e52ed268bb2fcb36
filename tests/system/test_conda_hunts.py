"""The hunts and clean programs that need Arrow, pandas or a free-threaded Python. scripts/check-conda runs them."""

import os
from pathlib import Path

import pytest
from harness import MEMTRACK, MIB, line_of, output_of, run
from verdicts import Hunt, assert_clean, assert_found, each_clean_program, record_hunt

ENVIRONMENTS = Path(os.environ["MEMTRACK_CONDA"])
DATA_PYTHON = ENVIRONMENTS / "data/bin/python"

HUNTS = [
    Hunt("concat_in_loop.py", "growing", 30, 55),
    Hunt("contexts_in_cycles.py", "garbage", 30, 90, what="SSL", holder="garbage cycles", advice="Connection objects"),
    Hunt("idle_mimalloc.py", "allocator_free", 60, 160, what="mimalloc"),
    Hunt("table_previews.py", "growing", 75, 125, what="Arrow", holder="__main__.previews"),
]


@pytest.mark.parametrize("hunt", HUNTS, ids=str)
def test_the_first_finding_is_the_cause(record_once, hunt):
    assert_found(record_once, hunt, DATA_PYTHON)


def test_immortal_strings_of_a_free_threaded_python(record_once):
    hunt = Hunt("immortal_strings.py", "growing", 50, 85, what="str", holder="sys.intern*")
    assert_found(record_once, hunt, ENVIRONMENTS / "python-3.14t/bin/python")


def test_the_peak_is_in_arrows_allocator(record_once):
    recording = record_hunt(record_once, "peak_in_arrow.py", DATA_PYTHON)
    line = line_of("hunts/peak_in_arrow.py", "allocates")
    first = recording.report("peak")["process_peak"][0]
    assert (first["line"], first["bytes"] / MIB) == (line, pytest.approx(122, rel=0.1))
    assert f"peak_in_arrow.py:{line}" in output_of(MEMTRACK, "peak", recording.path)
    assert run(MEMTRACK, "peak", recording.path, "--fail-on-peak=120M").returncode == 1


@each_clean_program(["arrow_batches.py"])
def test_there_is_no_finding(record_once, name):
    assert_clean(record_once, name, DATA_PYTHON)
