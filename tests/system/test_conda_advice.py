"""The advice about MKL and ONNX Runtime, provoked and then followed. scripts/check-conda installs and runs them."""

from harness import MEMTRACK, MIB, Recording, output_of, wait_until
from test_advice import SCRIPTS, Trial
from test_conda import ML_PYTHON


class PacedTrial(Trial):
    """For a script that uses pacing.py."""

    def record(self, record, python, *command, **options):
        with record.start(python, "-B", *command, **options) as process:
            recording = Recording(record.path)
            wait_until(lambda: "waiting" in process.text("stderr"))
            output_of(MEMTRACK, "mark", "light", recording.path)
            wait_until(lambda: recording.value("SELECT count(*) FROM memory, marks WHERE memory.ms > marks.ms") >= 2)
            recording.result = process.finish()
        assert recording.result.returncode == 0, recording.result.stderr
        return recording


def test_mkl_buffers(record_once):
    command = (ML_PYTHON, SCRIPTS / "matrix_products.py")
    before = PacedTrial(record_once, *command)
    assert "mkl_free_buffers()" in before.advice["mkl-buffers"]
    for after in (PacedTrial(record_once, *command, "free"),
                  PacedTrial(record_once, *command, env=before.settings("mkl-buffers"))):
        assert after.rss < before.rss - 6 * MIB and "mkl-buffers" not in after.advice


def test_onnxruntime_arena(record_once):
    command = (ML_PYTHON, SCRIPTS / "one_large_input.py")
    before = PacedTrial(record_once, *command)
    assert set(before.advice) == {"onnxruntime-arena"}
    assert "enable_cpu_mem_arena = False" in before.advice["onnxruntime-arena"]
    after = PacedTrial(record_once, *command, "no-arena")
    assert after.rss < before.rss - 80 * MIB and not after.advice
    assert not PacedTrial(record_once, *command, "small").advice
