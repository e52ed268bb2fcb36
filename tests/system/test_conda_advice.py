"""The advice about MKL and ONNX Runtime, provoked and then followed. scripts/check-conda installs and runs them."""

from harness import MIB
from test_advice import SCRIPTS, Trial
from test_conda import ML_PYTHON


def test_mkl_buffers(record_once):
    command = (ML_PYTHON, SCRIPTS / "matrix_products.py")
    before = Trial(record_once, *command)
    assert "mkl_free_buffers()" in before.advice["mkl-buffers"]
    for after in (Trial(record_once, *command, "free"),
                  Trial(record_once, *command, env=before.settings("mkl-buffers"))):
        assert after.rss < before.rss - 6 * MIB and "mkl-buffers" not in after.advice


def test_onnxruntime_arena(record_once):
    command = (ML_PYTHON, SCRIPTS / "one_large_input.py")
    before = Trial(record_once, *command)
    assert set(before.advice) == {"onnxruntime-arena"}
    assert "enable_cpu_mem_arena = False" in before.advice["onnxruntime-arena"]
    after = Trial(record_once, *command, "no-arena")
    assert after.rss < before.rss - 80 * MIB and not after.advice
    assert not Trial(record_once, *command, "small").advice
