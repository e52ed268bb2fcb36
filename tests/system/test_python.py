"""Python frames, on Debian's interpreter: stripped, not position-independent, and with the library linked in."""

import glob
import importlib.util

import pytest
from attaching import Attachment, require_ptrace
from harness import LEAKS, MEMTRACK, MIB, WORKLOADS, Process, Recording, output_of, plugin, wait_until
from python_cases import (SCRIPTS, PythonCases, assert_reads_shared_interpreter, assert_survives_reopening,
                          collected_by_line, host)

PYTHON = "/usr/bin/python3"
pytestmark = pytest.mark.tuned


class TestSystemPython(PythonCases):
    @pytest.fixture
    def python(self):
        return PYTHON


def test_an_interpreter_that_is_opened_as_a_library(record_once):
    found = glob.glob("/usr/lib/*/libpython3.*.so.1.0") or pytest.skip("apt-get install libpython3-dev")
    assert_reads_shared_interpreter(record_once, found[0], "/usr")
    assert_survives_reopening(record_once, found[0], "/usr")


def test_no_python_leaves_the_frames_out(record_once):
    recording = record_once(PYTHON, SCRIPTS / "callback.py", flags=["--no-python"])
    assert recording.value("SELECT count(*) FROM frames WHERE python") == 0
    assert [row["file"] for row in recording.rows("hotspots", "--by", "python", "--heap", "malloc")] == [None]


@pytest.mark.parametrize("name, reason", [("future_python", "newer than"), ("fake_python", "unusual build")])
def test_an_unknown_interpreter_gets_native_stacks_and_a_warning(record_once, name, reason):
    recording = record_once(*host(plugin(name)))
    assert recording.counts("plugins/fake_python.c", "leak") == (LEAKS, LEAKS)
    assert recording.warnings(f"no Python frames, because .*{reason}")


def test_by_python_looks_past_libraries_and_generated_code(record_once, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/package.py").write_text(
        "import json\ndef make():\n    return json.dumps('x' * 3000000)\n")
    (tmp_path / "mine.py").write_text("import package\n\nkept = eval('package.make()')\n")
    recording = record_once(PYTHON, tmp_path / "mine.py", env={"PYTHONPATH": tmp_path / "site-packages"})
    row = recording.rows("peak", "--by", "python")[0]
    assert (row["function"], row["file"], row["line"]) == ("<module>", str(tmp_path / "mine.py"), 3)
    assert [frame["function"] for frame in row["stack"] if frame["python"]][-3:] == ["make", "<module>", "<module>"]
    assert recording.rows("peak", "--by", "heap", "--under", "package.py")[0]["bytes"] >= 3000000
    assert "from make at package.py:3 in Python" in output_of(MEMTRACK, "peak", recording.path, "--by", "stack")


def test_a_detach_puts_back_the_interpreters_own_functions():
    require_ptrace()
    script = """if True:
        import ctypes, sys
        def functions():
            allocator = (ctypes.c_void_p * 5)()
            ctypes.pythonapi.PyMem_GetAllocator(2, allocator)
            return list(allocator), ctypes.c_void_p.from_address(id(type(functions.__code__)) + 48).value
        first = functions()
        print("waiting", flush=True)
        while sys.stdin.read(1):
            print([one == other for one, other in zip(first, functions())], flush=True)
        """
    with Process(PYTHON, "-c", script) as target:
        target.expect("waiting")
        with Attachment(target.pid, "--python-objects") as attachment:
            target.send()
            target.expect(r"\[False, False\]")
            recording = attachment.interrupt()
        target.send()
        assert target.finish().stdout.endswith("[True, True]\n")
    assert recording.summary("--heap", "python")["allocs"]


def test_garbage_is_counted_while_the_program_runs(record_once):
    script = """if True:
        import gc, sys
        while sys.stdin.read(1):
            cycle = [bytes(1000000)]
            cycle.append(cycle)
            del cycle
            gc.collect()
            print("collected", flush=True)
        """
    with record_once.start(PYTHON, "-c", script) as target:
        for count in (1, 2):
            target.send()
            target.expect("collected")
            recording = Recording(record_once.path)
            wait_until(lambda: collected_by_line(recording, "malloc", "<string>")[4] // 1000000 == count)
        target.finish()


def test_the_rows_of_garbage_grow_more_slowly_than_its_stacks(record_once):
    script = """if True:
        import gc
        cycle = []
        cycle.append(cycle)
        exec(compile("cycle.append(bytes(2000))\\n" * 5000 + "cycle.append(bytes(1000000))", "many.py", "exec"))
        del cycle
        gc.collect()
        """
    totals = collected_by_line(record_once(PYTHON, "-c", script), "malloc", "many.py")
    assert 100 < len(totals) < 1000 and totals[5001] >= 1000000


@pytest.mark.slow
def test_tensors_in_cycles_are_garbage_in_their_pool(record_once):
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is missing: apt-get install python3-torch")
    script = """if True:
        import gc, torch
        for _ in range(20):
            cycle = [torch.empty(MIB, dtype=torch.uint8)]
            cycle.append(cycle)
            torch.empty(MIB, dtype=torch.uint8)
        del cycle
        gc.collect()
        """.replace("MIB", str(MIB))
    assert collected_by_line(record_once(PYTHON, "-c", script, compare=False), "torch", "<string>") == {4: 20 * MIB}


@pytest.mark.slow
def test_the_line_that_leaks_tensors_holds_the_peak(record_once):
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is missing: apt-get install python3-torch")
    script = WORKLOADS / "train_mlp.py"
    recording = record_once(PYTHON, script, 100, "--leak")
    row = recording.rows("peak", "--by", "python")[0]
    assert script.read_text().splitlines()[row["line"] - 1].endswith("# allocates the leak")
    assert row["file"] == str(script) and 95 * MIB < row["bytes"] < 110 * MIB
    assert [row["origin"] for row in recording.rows("summary")].count("fork") == 2
    heaps = {heap["heap"]: heap for heap in recording.rows("summary")[0]["heaps"]}
    assert heaps["torch"]["peak_bytes"] == heaps["torch"]["peak_reserved_bytes"] > 100 * MIB
    assert {"PyTorch", "CPython"} <= {row["component"] for row in recording.rows("hotspots", "--by", "component")}
