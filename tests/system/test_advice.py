"""Each rule of data/advice.txt is provoked and then followed. test_conda_advice.py has those that need conda."""

import ctypes.util
import importlib.util
import re
import sys

import pytest
from harness import MEMTRACK, MIB, SOURCE, Recording, line_of, output_of, program, wait_until

SCRIPTS = SOURCE / "tests/programs/python"


class Trial:
    """A run of a program that ends by printing its RSS."""

    def __init__(self, record, *command, **options):
        self.recording = self.record(record, *command, **options)
        self.rss = int(self.recording.result.stdout)
        self.advice = {advice["rule"]: advice["text"] for advice in self.recording.report("rss")["advice"]}

    def record(self, record, *command, **options):
        return record(*command, compare=False, **options)

    def finding(self, kind):
        """The first finding, which must be of this kind."""
        finding = self.recording.report("leaks")["findings"][0]
        assert finding["kind"] == kind, finding
        return finding

    def settings(self, rule):
        """The environment variables that the advice spells out."""
        settings = dict(re.findall(r"\b([A-Z_]+)=([\w:,]*\w)", self.advice[rule]))
        assert settings, self.advice[rule]
        return settings


class PacedTrial(Trial):
    """For a program that says "waiting" and then works lightly until its input ends, as those that use pacing.py do."""

    def record(self, record, *command, **options):
        with record.start(*command, **options) as process:
            recording = Recording(record.path)
            wait_until(lambda: "waiting" in process.text("stderr"))
            output_of(MEMTRACK, "mark", "light", recording.path)
            wait_until(lambda: recording.value("SELECT count(*) >= 3 AND max(memory.ms) > 1.4 * marks.ms + 1000"
                                               " FROM memory, marks WHERE memory.ms > marks.ms"))
            recording.result = process.finish()
        assert recording.result.returncode == 0, recording.result.stderr
        return recording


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


def test_a_finding_of_glibcs_has_the_pin_and_the_same_advice(record_once):
    trial = PacedTrial(record_once, program("resident_steps"), "holes")
    finding = trial.finding("allocator_free")
    assert (finding["what"], finding["line"]) == ("glibc", line_of("resident_steps.c", "pin"))
    assert finding["bytes"] == pytest.approx(64 * MIB, abs=3 * MIB)
    assert trial.advice["glibc-trim"].endswith(finding["advice"][-1])
    assert "kept by glibc" in output_of(MEMTRACK, "rss", trial.recording.path, "--from", "light")


@pytest.mark.parametrize("allocator, library, package, rule, hoarding", [
    ("jemalloc", "jemalloc", "libjemalloc2", "jemalloc-decay", {"MALLOC_CONF": "dirty_decay_ms:-1"}),
    ("tcmalloc", "tcmalloc_minimal", "libtcmalloc-minimal4", "tcmalloc-release", {}),
    ("mimalloc", "mimalloc", "libmimalloc2.0", "mimalloc-purge",
     {"MIMALLOC_PURGE_DELAY": 1000000, "MIMALLOC_DECOMMIT_DELAY": 1000000}),
])
def test_another_allocator_is_named_and_has_its_own_advice(record_once, allocator, library, package, rule, hoarding):
    path = ctypes.util.find_library(library) or pytest.skip(f"{allocator} is missing: apt-get install {package}")
    command = (program("resident_steps"), "holes")
    before = PacedTrial(record_once, *command, env={"LD_PRELOAD": path, **hoarding})
    assert before.finding("allocator_free")["what"] == allocator and set(before.advice) == {rule}
    after = PacedTrial(record_once, *command, env={"LD_PRELOAD": path, **before.settings(rule)})
    assert after.rss < before.rss - 40 * MIB and not after.advice


@pytest.mark.tuned
def test_pymallocs_half_empty_arenas(record_once):
    command = (sys.executable, "-B", SCRIPTS / "few_survivors.py")
    before = PacedTrial(record_once, *command)
    finding = before.finding("pool_free")
    assert "pymalloc" in finding["what"] and finding["bytes"] > 60 * MIB
    assert finding["line"] == line_of("python/few_survivors.py", "pin")
    assert "smaller batches" in before.advice["pymalloc-arenas"]
    after = PacedTrial(record_once, *command, "batches")
    assert after.rss < before.rss - 50 * MIB and not after.advice


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch")
def test_onednn_cache(record_once):
    command = (sys.executable, SCRIPTS / "many_shapes.py", 500)
    before = Trial(record_once, *command)
    assert set(before.advice) == {"onednn-cache"}
    settings = before.settings("onednn-cache")
    assert set(settings) == {"ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"}
    (finding,) = before.recording.report("leaks")["findings"]
    assert all(name in " ".join(finding["advice"]) for name in settings)
    after = Trial(record_once, *command, env=settings)
    assert after.rss < before.rss - 10 * MIB and not after.advice
