"""Python frames and objects. test_python.py runs these on the system's interpreter, and test_conda.py on others."""

import collections
import json
import os
import re

import pytest
from attaching import Attachment, require_ptrace
from harness import SOURCE, Process, Recording, line_of, output_of, plugin, program, run, wait_until
from python_layouts import assert_layouts_match_headers

SCRIPTS = SOURCE / "tests/programs/python"


def host(path):
    return program("plugin_host"), "open", path, "run"


def is_free_threaded(python):
    return "free-threading" in output_of(python, "-VV")


def find_large_objects(python):
    """The heap that has each of its large objects, and the flags that it takes to record them all."""
    return ("python", ["--python-objects"]) if is_free_threaded(python) else ("malloc", [])


def python_stacks(recording):
    stacks = collections.defaultdict(list)
    for size, function, file, line in recording.table(
            "SELECT size, function, file, line FROM allocations JOIN stack_frames USING (stack_id)"
            " WHERE heap = 'malloc' AND size BETWEEN 700001 AND 710000 AND python"
            " AND (SELECT module FROM stack_frames AS innermost WHERE innermost.stack_id = allocations.stack_id"
            "      AND innermost.depth = 0) LIKE 'libffi%' ORDER BY size, depth"):
        stacks[size].append([function, file, line])
    return stacks


def assert_stacks_are_pythons_own(recording, output):
    expected = {}
    for line in output.splitlines():
        expected.update(json.loads(line.replace(r"\udcff", r"\\xff")) if line.startswith("{") else {})
    assert len(expected) > 2000
    found = python_stacks(recording)
    for size, stack in expected.items():
        assert found[int(size)] == stack


def assert_reads_shared_interpreter(record, library, home):
    recording = record(program("embeds_python"), library, SCRIPTS / "frames.py", compare=False,
                       env={"PYTHONHOME": home})
    assert_stacks_are_pythons_own(recording, recording.result.stdout)


def attach_until_exit(command, *flags):
    require_ptrace()
    with Process(*command, "--wait") as target:
        target.expect("waiting")
        with Attachment(target.pid, *flags) as attachment:
            result = target.finish()
            assert result.returncode == 0, result.stderr
            return attachment.ended(), result.stdout


def assert_leaks_ints(recording):
    rows = recording.rows("leaks", "--heap", "python", "--by", "python", "--from", "before", "--to", "after")
    assert (rows[0]["function"], rows[0]["line"]) == ("call", line_of("python/missing_decref.py", "leak"))
    assert 900 <= rows[0]["blocks"] <= 1000  # from 3.14, the first few come from a free list


def collected_by_line(recording, heap, file):
    """The bytes that the cycle collector freed in all processes, by the innermost line in `file` that allocated."""
    totals: collections.Counter[int] = collections.Counter()
    for size, line in recording.table(
            "SELECT bytes, (SELECT line FROM stack_frames WHERE stack_id = collected.stack_id"
            f" AND file LIKE '%{file}' ORDER BY depth LIMIT 1) FROM collected WHERE heap = '{heap}'"):
        totals[line] += size
    return totals


def assert_tells_garbage(recording, heap):
    """Each of these lines of cycles.py allocates 5,000,000 bytes, and a little more for the objects' headers."""
    totals = collected_by_line(recording, "malloc", "cycles.py") | collected_by_line(recording, heap, "cycles.py")
    expected = {"garbage": 50, "without_gil": 50, "in_turns": 50, "in_time": 0, "at_shutdown": 0, "bystander": 0}
    if heap == "python":  # with no GIL, nothing says which thread is collecting
        del expected["bystander"]
    assert {name: totals[line_of("python/cycles.py", name)] // 100000 for name in expected} == expected


def assert_survives_reopening(record, library, home):
    heap, flags = find_large_objects(f"{home}/bin/python3")
    recording = record(program("reopens_python"), library, flags=flags, env={"PYTHONHOME": home})
    assert collected_by_line(recording, heap, "<string>")[1] // 1000000 == 3
    # Each start resets the allocators: always from 3.12, and before that if PYTHONMALLOC names one.
    allocator = "mimalloc" if heap == "python" else "pymalloc"
    code = "import sys\nsize = 448 - sys.getsizeof(b'')\nkept = [bytes(size) for _ in range(30000)]"
    recording = record(program("reopens_python"), library, code, env={"PYTHONHOME": home, "PYTHONMALLOC": allocator})
    assert recording.value(
        "SELECT total(weight) FROM allocations WHERE heap = 'python' AND size = 448 AND stack_id IN"
        " (SELECT stack_id FROM stack_frames WHERE python AND file = '<string>' AND line = 3)"
    ) == pytest.approx(3 * 30000, rel=0.2)


class PythonCases:
    """A subclass has the fixture `python`."""

    def test_stacks_are_those_that_python_reports(self, record, python):
        recording = record(python, SCRIPTS / "frames.py", compare=False)
        assert_stacks_are_pythons_own(recording, recording.result.stdout)

    def test_stacks_after_an_attach(self, python):
        assert_stacks_are_pythons_own(*attach_until_exit([python, SCRIPTS / "frames.py"]))

    def test_offsets_are_those_in_the_headers(self, python):
        assert_layouts_match_headers(python)

    def test_stacks_of_many_threads_that_share_code(self, record_once, python):
        recording = record_once(python, SCRIPTS / "many_threads.py", compare=False)
        assert_stacks_are_pythons_own(recording, recording.result.stdout)

    def test_many_busy_threads_go_on_through_attaches_and_detaches(self, python):
        require_ptrace()
        with Process(python, SCRIPTS / "busy_threads.py") as target:
            target.expect("waiting")
            for flags in ((), ("--python-objects",), ()):
                with Attachment(target.pid, "--force", *flags) as attachment:
                    done = target.text().count("stepped")
                    target.send()
                    wait_until(lambda: target.text().count("stepped") > done)
                    recording = attachment.interrupt()
                lines = {(function, line) for ((function, _, line), *_) in python_stacks(recording).values()}
                assert lines == {("made", 3)}
            result = target.finish()
        assert (result.returncode, result.stderr) == (0, "")

    def test_comprehensions_and_generators_have_their_own_lines(self, record_once, python):
        recording = record_once(python, SCRIPTS / "comprehensions.py")
        rows = recording.rows("peak", "--by", "python", "--heap", "python" if is_free_threaded(python) else "malloc")
        names = ["list", "generator", "expression", "dict"]
        assert [row["line"] for row in rows[:4]] == [line_of("python/comprehensions.py", name) for name in names]

    def test_python_and_native_frames_are_in_the_order_of_their_calls(self, record_once, python):
        recording = record_once(python, SCRIPTS / "callback.py")
        frames = recording.frames(recording.value("SELECT stack_id FROM allocations WHERE size = 700001"))
        names = " ".join(frame["function"] for frame in frames
                         if frame["python"] or re.fullmatch("ffi_call|(__GI_)?lfind|_start", frame["function"] or ""))
        assert re.fullmatch("ffi_call inner compare (__GI_)?lfind ffi_call outer <module> _start", names), names

    def test_a_deep_stack_keeps_its_inner_frames_and_says_that_it_is_cut(self, record_once, python):
        recording = record_once(python, SCRIPTS / "deep.py")
        functions = recording.functions(recording.value("SELECT stack_id FROM allocations WHERE size = 700001"))
        assert functions.count("recurse") > 1000 and "[stack cut]" in functions and "<module>" not in functions
        assert recording.warnings("deeper than")

    def test_daemon_threads_allocate_while_the_interpreter_shuts_down(self, record_once, python):
        for _ in range(3):
            result = run(*record_once.prefix(), python, SCRIPTS / "daemon_threads.py", plugin("endless_churn"))
            assert (result.returncode, result.stdout) == (0, "done\n")
        rows = Recording(record_once.path).rows("hotspots", "--by", "python", "--module", "endless_churn")
        assert "threading.py" in [os.path.basename(row["file"] or "") for row in rows]

    def test_an_int_leaks_through_a_missing_decref(self, record_once, python):
        assert_leaks_ints(record_once(python, SCRIPTS / "missing_decref.py", flags=["--python-objects"]))

    def test_objects_and_marks_after_an_attach(self, python):
        recording, _ = attach_until_exit([python, SCRIPTS / "missing_decref.py"], "--python-objects")
        assert_leaks_ints(recording)

    def test_what_the_cycle_collector_frees_is_told_from_other_frees(self, record_once, python):
        heap, flags = find_large_objects(python)
        assert_tells_garbage(record_once(python, SCRIPTS / "cycles.py", flags=flags), heap)

    def test_garbage_after_an_attach(self, python):
        heap, flags = find_large_objects(python)
        recording, _ = attach_until_exit([python, SCRIPTS / "cycles.py"], *flags)
        assert_tells_garbage(recording, heap)

    def test_small_objects_that_the_collector_frees_count_with_their_weights(self, record_once, python):
        recording = record_once(python, SCRIPTS / "cycles.py", flags=["--python-objects", "--sample=1K"])
        line = line_of("python/cycles.py", "small")
        assert 350000 < collected_by_line(recording, "python", "cycles.py")[line] < 800000

    @pytest.mark.parametrize("jit", ["0", "1"])
    def test_under_the_jit_lines_are_right_or_a_warning_says_otherwise(self, record_once, python, jit):
        if is_free_threaded(python):
            pytest.skip("not applicable: a free-threaded build runs no compiled code")
        recording = record_once(python, SCRIPTS / "hot_loop.py", env={"PYTHON_JIT": jit})
        for (pid,), calls in zip(recording.table("SELECT pid FROM processes ORDER BY id"), (20000, 10000), strict=True):
            rows = recording.rows("hotspots", "--by", "python", "--heap", "malloc", "--pid", pid)
            is_right = (rows[0]["line"], rows[0]["allocs"]) == (line_of("python/hot_loop.py", "join"), calls)
            warnings = recording.warnings(f"pid {pid} .*PYTHON_JIT=0")
            assert len(warnings) <= int(jit)
            assert is_right or warnings
