"""conda-forge's builds: each Python, PyTorch with MKL, and ONNX Runtime. scripts/check-conda installs and runs them."""

import os
from pathlib import Path

import pytest
from harness import MIB, WORKLOADS, Recording, output_of
from object_cases import ObjectCases
from python_cases import PythonCases, assert_reads_shared_interpreter, assert_survives_reopening, attach_until_exit

ENVIRONMENTS = Path(os.environ["MEMTRACK_CONDA"])
ML_PYTHON = ENVIRONMENTS / "ml/bin/python"
VERSIONS = sorted(path.parents[1].name.partition("-")[2] for path in ENVIRONMENTS.glob("python-*/bin/python"))


@pytest.mark.parametrize("version", VERSIONS)
class TestCondaPython(PythonCases, ObjectCases):
    @pytest.fixture
    def python(self, version):
        return ENVIRONMENTS / f"python-{version}/bin/python"


@pytest.mark.parametrize("library", sorted(ENVIRONMENTS.glob("python-*/lib/libpython3.*.so.1.0")), ids=os.path.basename)
def test_an_interpreter_that_is_opened_as_a_library(record_once, library):
    assert_reads_shared_interpreter(record_once, library, library.parents[1])
    assert_survives_reopening(record_once, library, library.parents[1])


def heaps_of(recording):
    return {heap["heap"]: heap for heap in recording.rows("summary")[0]["heaps"]}


def test_the_tensors_inside_the_arena_of_onnx_runtime(record_once):
    with_arena = record_once(ML_PYTHON, WORKLOADS / "ort_infer.py", 20)
    without = record_once(ML_PYTHON, WORKLOADS / "ort_infer.py", 20, "--no-arena")
    query = ("SELECT count(*) FROM allocations WHERE heap = '{}' AND size >= 65536 AND stack_id IN"
             " (SELECT stack_id FROM stack_frames WHERE function LIKE 'onnxruntime::InferenceSession::Run%')")
    inside, outside = with_arena.value(query.format("onnxruntime")), without.value(query.format("malloc"))
    assert outside > 50 and abs(inside - outside) <= outside / 4, (inside, outside)
    assert with_arena.value(query.format("malloc")) < inside / 4
    arena = heaps_of(with_arena)["onnxruntime"]
    assert arena["peak_reserved_bytes"] >= arena["peak_bytes"] > 10 * MIB
    assert arena["live_bytes"] == 0
    row = with_arena.rows("peak", "--heap", "onnxruntime", "--by", "python")[0]
    assert "model.run" in (WORKLOADS / "ort_infer.py").read_text().splitlines()[row["line"] - 1]


def test_a_stripped_onnx_runtime_is_named_as_a_blind_spot(record_once):
    (library,) = ENVIRONMENTS.glob("ml/lib/python3.??/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    output_of("strip", "-o", "libstripped.so", library)
    recording = record_once(ML_PYTHON, "-c", "import ctypes; ctypes.CDLL('./libstripped.so')",
                            env={"LD_LIBRARY_PATH": ENVIRONMENTS / "ml/lib"})
    assert recording.warnings("blind spot: .*libstripped.so has onnxruntime's own allocator")


INFERENCE = f"""if True:
    import ctypes, sys, torch
    sys.path.insert(0, {str(WORKLOADS)!r})
    sys.dont_write_bytecode = True
    from resnet18 import resnet18
    torch.set_num_threads(2)
    model, image = resnet18().eval(), torch.rand(1, 3, 224, 224)
    with torch.no_grad():
        model(image)
        if "--wait" in sys.argv:
            print("waiting", flush=True)
            sys.stdin.read(1)
        getattr(ctypes.CDLL(None), "memtrack_mark", len)(b"warm")
        for _ in range(5):
            model(image)
        getattr(ctypes.CDLL(None), "memtrack_mark", len)(b"done")
        torch.rand(500, 500) @ torch.rand(500, 500)
    """


def assert_sees_inside_libtorch(recording: Recording):
    rows = recording.rows("hotspots", "--by", "component", "--heap", "malloc", "--from", "warm", "--to", "done")
    assert rows[0]["component"] == "oneDNN" and 3000 < rows[0]["allocs"] / 5 < 30000, rows[0]["allocs"]
    modules = recording.rows("hotspots", "--by", "module", "--heap", "malloc", "--from", "warm", "--to", "done")
    assert modules[0]["module"] == "libtorch_cpu.so"
    heaps = heaps_of(recording)
    assert all(heaps[name]["allocs"] for name in ("torch", "onednn", "mkl")), heaps


def test_onednn_inside_libtorch_is_its_own_component(record_once):
    recording = record_once(ML_PYTHON, "-c", INFERENCE)
    assert_sees_inside_libtorch(recording)
    heaps = heaps_of(recording)
    assert heaps["openmp"]["allocs"]
    assert all(heaps[name]["peak_reserved_bytes"] >= heaps[name]["peak_bytes"] for name in ("torch", "onednn", "mkl"))
    assert not recording.warnings("left alone|do not pass through")


def test_the_same_after_an_attach():
    assert_sees_inside_libtorch(attach_until_exit([ML_PYTHON, "-c", INFERENCE])[0])
