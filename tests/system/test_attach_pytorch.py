"""The real target: Debian's python3, in the middle of PyTorch."""

import importlib.util
import sys
from pathlib import Path

import pytest
from attaching import Attachment, changed_code
from harness import WORKLOADS, Process, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.tuned,
    pytest.mark.ptrace,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch"),
]

TORCH_SECONDS = 300

# The workload runs again and again until its input ends, so that an attach is sure to find it at work.
AGAIN_AND_AGAIN = """
import runpy, select, sys
sys.argv = sys.argv[1:]
main = runpy.run_path(sys.argv[0])["main"]
while not select.select([0], [], [], 0)[0]:
    main()
"""


def start_inference():
    return Process(sys.executable, "-uc", AGAIN_AND_AGAIN, WORKLOADS / "resnet18.py", 3, "--threads", 2)


def await_checksums(python, count):
    wanted = python.text().count("\n") + count
    wait_until(lambda: python.text().count("\n") >= wanted or python.child.poll() is not None, TORCH_SECONDS)


def assert_one_checksum(python):
    result = python.finish(TORCH_SECONDS)
    assert (result.returncode, result.stderr) == (0, "")
    (line,) = set(result.stdout.splitlines())
    assert line.startswith("checksum")


def allocations_by_module(recording):
    return {row["module"].split(".")[0]: row["allocs"]
            for row in recording.rows("hotspots", "--by", "module", "--heap", "malloc") if row["module"]}


def test_an_attach_in_the_middle_of_inference():
    with start_inference() as python:
        await_checksums(python, 1)
        with Attachment(python.pid) as attachment:
            await_checksums(python, 2)
            recording = attachment.interrupt()
        assert changed_code(python.pid) == set()
        await_checksums(python, 1)
        assert_one_checksum(python)
    modules = allocations_by_module(recording)
    assert modules["libtorch_cpu"] > 1000 and modules["libdnnl"] > 1000
    assert sum(row["bytes"] for row in recording.rows("peak", "--heap", "malloc")) > 11000000 * 4, "the weights"


def test_an_attach_in_the_middle_of_the_import():
    with start_inference() as python:
        wait_until(lambda: "libtorch" in Path(f"/proc/{python.pid}/maps").read_text(), TORCH_SECONDS)
        with Attachment(python.pid) as attachment:
            await_checksums(python, 1)
            recording = attachment.interrupt()
        assert changed_code(python.pid) == set()
        await_checksums(python, 2)
        assert_one_checksum(python)
    assert allocations_by_module(recording)["libtorch_cpu"] > 1000
    assert recording.value("SELECT count(*) FROM sites WHERE module IS NULL") == 0


def test_the_stacks_of_inference_equal_libunwinds():
    """Attaching spares the self-check the million calls of PyTorch's import, which take it minutes."""
    with start_inference() as python:
        await_checksums(python, 1)
        with Attachment(python.pid, "--self-check") as attachment:
            await_checksums(python, 2)
            different, compared = attachment.interrupt().self_check()
        assert_one_checksum(python)
    assert different == 0 and compared > 10000
