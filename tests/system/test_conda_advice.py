"""The advice about MKL, ONNX Runtime and Arrow, provoked and then followed. scripts/check-conda installs them."""

import pytest
from harness import MIB, line_of
from test_advice import SCRIPTS, PacedTrial
from test_conda import ENVIRONMENTS, ML_PYTHON
from test_manual import follow, sessions_of

DATA_PYTHON = ENVIRONMENTS / "data/bin/python"


def test_mkl_buffers(record_once):
    command = (ML_PYTHON, "-B", SCRIPTS / "matrix_products.py")
    before = PacedTrial(record_once, *command)
    assert "mkl_free_buffers()" in before.advice["mkl-buffers"]
    for after in (PacedTrial(record_once, *command, "free"),
                  PacedTrial(record_once, *command, env=before.settings("mkl-buffers"))):
        assert after.rss < before.rss - 6 * MIB and "mkl-buffers" not in after.advice


def test_onnxruntime_arena(record_once):
    command = (ML_PYTHON, "-B", SCRIPTS / "one_large_input.py")
    before = PacedTrial(record_once, *command)
    assert set(before.advice) == {"onnxruntime-arena"}
    assert before.finding("pool_free")["what"] == "ONNX Runtime's arena"
    assert "enable_cpu_mem_arena = False" in before.advice["onnxruntime-arena"]
    after = PacedTrial(record_once, *command, "no-arena")
    assert after.rss < before.rss - 80 * MIB and not after.advice
    assert not PacedTrial(record_once, *command, "small").advice


def test_the_manuals_example_of_onnxruntime():
    _, steps = sessions_of("rss-is-high.md")
    follow(steps, ML_PYTHON)


@pytest.mark.parametrize("allocator, rule, hoarding", [
    ("mimalloc", "mimalloc-purge", {}), ("jemalloc", "arrow-jemalloc", {"JE_ARROW_MALLOC_CONF": "dirty_decay_ms:-1"})])
def test_arrows_pool(record_once, allocator, rule, hoarding):
    command = (DATA_PYTHON, "-B", SCRIPTS / "one_large_table.py")
    pool = {"ARROW_DEFAULT_MEMORY_POOL": allocator}
    before = PacedTrial(record_once, *command, env={**pool, **hoarding})
    finding = before.finding("allocator_free")
    assert (finding["what"], finding["line"]) == (f"Arrow's {allocator}", line_of("python/one_large_table.py", "table"))
    assert not any("glibc" in name for name in before.advice) and "malloc_trim" not in " ".join(finding["advice"])
    remedies = [PacedTrial(record_once, *command, env={**pool, **before.settings(rule)})]
    if allocator == "mimalloc":
        assert "release_unused()" in before.advice["arrow-release"]
        remedies.append(PacedTrial(record_once, *command, "release", env=pool))
    for after in remedies:
        assert after.rss < before.rss - 100 * MIB and not after.advice


def test_a_free_threaded_python_has_mimalloc_in_place_of_pymalloc(record_once):
    trial = PacedTrial(record_once, ENVIRONMENTS / "python-3.14t/bin/python", "-B", SCRIPTS / "few_survivors.py")
    assert trial.finding("pool_free")["what"] == "Python's mimalloc" and set(trial.advice) == {"mimalloc-purge"}
