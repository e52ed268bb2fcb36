"""The real input: Debian's PyTorch, running the benchmark's workloads."""

import importlib.util
import sys

import pytest
from harness import MEMTRACK, MIB, WORKLOADS, Recorder, Recording, run, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch"),
]

TORCH_SECONDS = 300


def test_resnet_names_its_libraries_and_their_functions(tmp_path):
    recording = Recorder(tmp_path)(sys.executable, WORKLOADS / "resnet18.py", 2, timeout=TORCH_SECONDS)
    assert recording.result.stdout.startswith("checksum")
    allocs = sum(row["allocs"] for row in recording.rows("summary"))
    assert allocs > 500000
    assert recording.value("SELECT count(*) FROM allocations WHERE heap = 'malloc'") == allocs
    assert recording.path.stat().st_size < 40 * MIB

    modules = recording.rows("hotspots", "--by", "module", "--heap", "malloc")
    assert sum(row["allocs"] for row in modules) == allocs
    for library, prefix in (("libtorch_cpu", "at::"), ("libdnnl", "dnnl_")):
        assert any(row["module"].startswith(library) and row["allocs"] > 1000 for row in modules if row["module"])
        assert recording.value(f"SELECT count(*) FROM frames WHERE module GLOB '{library}*'"
                               f" AND function GLOB '{prefix}*'") > 0
    assert sum(row["bytes"] for row in recording.rows("peak", "--heap", "malloc")) > 11000000 * 4, "the weights"
    assert recording.report("leaks")["totals"]["reachable"]["blocks"] > 10000

    start = f"{recording.report('growth', '--top', 1)['rows'][0]['from_ms']}ms"
    imports = ("hotspots", "--by", "heap", "--under", "PyImport_ImportModuleLevelObject")
    before, after = (sum(row["allocs"] for row in recording.rows(*imports, end, start)) for end in ("--to", "--from"))
    assert after < before / 1000, "what counts as work begins after the imports"


def test_training_with_forked_workers_shows_the_kept_activations(tmp_path):
    steps = 20
    recording = Recorder(tmp_path, "stream")(sys.executable, WORKLOADS / "train_mlp.py", steps, "--leak",
                                             timeout=TORCH_SECONDS)
    assert recording.result.stdout.startswith("checksum")
    main = recording.value("SELECT pid FROM processes WHERE id = 1")
    workers = recording.table("SELECT exit_code, allocs > 1000 FROM processes JOIN heaps ON process_id = id"
                              f" WHERE origin = 'fork' AND ending = 'exit' AND parent_pid = {main} AND heap = 'malloc'")
    assert workers == [(0, True)] * 2
    activations = recording.rows("peak", "--pid", main, "--heap", "malloc", "--under", "at::native::relu*")
    # The peak may come in the last step, before that step has kept anything.
    assert (steps - 1) * MIB <= sum(row["bytes"] for row in activations) < (steps + 2) * MIB


def line_marked(text):
    lines = (WORKLOADS / "train_mlp.py").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"# {text}"))
    return number


@pytest.mark.tuned
def test_the_leaking_line_is_growing_though_all_is_freed_at_exit(record_once):
    recording = record_once(sys.executable, WORKLOADS / "train_mlp.py", 300, "--leak", compare=False,
                            timeout=TORCH_SECONDS)
    first = recording.report("leaks", "--by", "python")["rows"][0]
    assert (first["line"], first["kind"]) == (line_marked("allocates the leak"), "growing")
    assert first["bytes"] == pytest.approx(300 * MIB, rel=0.1)
    finding = recording.report("leaks")["findings"][0]
    assert (finding["line"], finding["holder"]) == (first["line"], "history in train()")
    assert "history in train() keeps tensors with their autograd graphs" in recording.result.stderr
    assert recording.rows("leaks", "--why", "--by", "python")[0]["why"]["holder"] == "history in train()"


@pytest.mark.parametrize("script, steps", [("train_mlp.py", 300), ("resnet18.py", 60)])
def test_a_healthy_run_has_no_finding_of_any_size(record_once, script, steps):
    recording = record_once(sys.executable, WORKLOADS / script, steps, compare=False, timeout=TORCH_SECONDS)
    assert [row for row in recording.report("leaks")["rows"] if row["bytes"] > MIB] == []


@pytest.mark.tuned
@pytest.mark.ptrace
def test_why_goes_through_the_list_that_retains_the_leak(record_once):
    with record_once.start(sys.executable, WORKLOADS / "train_mlp.py", 1000, "--leak", "--workers", 0,
                           flags=["--python-objects"]) as process:
        live = Recording(record_once.path)
        query = f"SELECT upper('kept') FROM heaps WHERE heap = 'torch' AND allocs > 3000 AND live_bytes > {100 * MIB}"
        wait_until(lambda: "KEPT" in run(MEMTRACK, "sql", live.path, query).stdout, TORCH_SECONDS)
        rows = live.report("leaks", "--scan", "--why", "--by", "python", "--heap", "torch")["rows"]
        assert process.finish(TORCH_SECONDS).returncode == 0
    (leak,) = (row for row in rows if row["line"] == line_marked("allocates the leak") and row["bytes"] > 50 * MIB)
    lines = [next((frame["line"] for frame in link["stack"] if frame["python"]), None) for link in leak["why"]["chain"]]
    assert line_marked("retains the leak") in lines


@pytest.mark.parametrize("script, steps", [("train_mlp.py", 20), ("resnet18.py", 2)])
def test_the_debug_allocator_finds_nothing_wrong(record_once, script, steps):
    recording = record_once(sys.executable, WORKLOADS / script, steps, flags=["--check"], timeout=TORCH_SECONDS)
    assert recording.rows("errors") == []
