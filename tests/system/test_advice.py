"""Each rule of data/advice.txt is provoked and then followed. test_conda_advice.py has MKL's and ONNX Runtime's."""

import importlib.util
import re
import sys

import pytest
from harness import MEMTRACK, MIB, SOURCE, output_of, program

SCRIPTS = SOURCE / "tests/programs/python"


class Trial:
    """A run of a program that ends by printing its RSS."""

    def __init__(self, record, *command, **options):
        self.recording = self.record(record, *command, **options)
        self.rss = int(self.recording.result.stdout)
        self.advice = {advice["rule"]: advice["text"] for advice in self.recording.report("rss")["advice"]}

    def record(self, record, *command, **options):
        return record(*command, compare=False, **options)

    def settings(self, rule):
        """The environment variables that the advice spells out."""
        settings = dict(re.findall(r"\b([A-Z_]+)=(\d+)", self.advice[rule]))
        assert settings, self.advice[rule]
        return settings


def test_glibc_arenas(record_once):
    before = Trial(record_once, program("arena_turns"))
    after = Trial(record_once, program("arena_turns"), env=before.settings("glibc-arenas"))
    assert after.rss < before.rss - 60 * MIB and not after.advice
    assert "glibc-mmap-threshold" not in before.advice


def test_one_large_arena_is_not_taken_for_many(record_once):
    assert set(Trial(record_once, program("arena_turns"), "alone").advice) == {"glibc-trim"}


def test_glibc_mmap_threshold(record_once):
    before = Trial(record_once, program("aligned_holes"))
    if before.rss < 48 * MIB:
        pytest.skip("not applicable: this glibc reuses the holes that aligned blocks leave")
    after = Trial(record_once, program("aligned_holes"), env=before.settings("glibc-mmap-threshold"))
    assert after.rss < before.rss / 5 and not after.advice
    assert "glibc-arenas" not in before.advice
    assert Trial(record_once, program("aligned_holes"), "trim").rss < before.rss / 4, "the other advice helps too"


def test_glibc_trim(record_once):
    before = Trial(record_once, program("sparse_heap"))
    assert set(before.advice) == {"glibc-trim"} and "malloc_trim(0)" in before.advice["glibc-trim"]
    assert "malloc_trim(0)" in output_of(MEMTRACK, "rss", before.recording.path)
    after = Trial(record_once, program("sparse_heap"), "trim")
    assert after.rss < before.rss - 50 * MIB and not after.advice


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch")
def test_onednn_cache(record_once):
    command = (sys.executable, SCRIPTS / "many_shapes.py", 500)
    before = Trial(record_once, *command)
    assert set(before.advice) == {"onednn-cache"}
    after = Trial(record_once, *command, env=before.settings("onednn-cache"))
    assert after.rss < before.rss - 10 * MIB and not after.advice
