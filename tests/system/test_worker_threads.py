"""What a library's worker thread allocates is shown with the line of Python that was calling the library."""

import shutil
import textwrap

import pytest
from harness import MEMTRACK, Recording, output_of, plugin, wait_until

PYTHON = "/usr/bin/python3"
SIZE = 1000003
CHORE_SIZE = 50021  # as in worker_pool.c
START = f"""\
import ctypes, sys, threading, time
pool = ctypes.CDLL(sys.argv[1])
pool.pool_start()
SIZE = {SIZE}
"""
pytestmark = pytest.mark.tuned


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "main.py").write_text(START + textwrap.dedent(text))
        return PYTHON, tmp_path / "main.py", plugin("worker_pool")
    return write


def lines_of(recording, size):
    """For each block of that size, in order, the comment on the script's innermost line, or None if it has no line."""
    source = (recording.path.parent / "main.py").read_text().splitlines()
    rows = recording.table("SELECT (SELECT line FROM stack_frames f WHERE f.stack_id = a.stack_id AND file GLOB"
                           f" '*/main.py' ORDER BY depth LIMIT 1) FROM allocations a WHERE size = {size} ORDER BY id")
    return [line and source[line - 1].partition("# ")[2] for line, in rows]


def test_each_call_gets_its_own_line_and_the_owner_stays(record, script):
    recording = record(*script("""
        for turn in range(3):
            pool.pool_run(SIZE)  # first
            pool.pool_run(SIZE)  # second
        pool.pool_run(10 * SIZE)
        """), flags=["--self-check"])
    assert lines_of(recording, SIZE) == ["first", "second"] * 3
    assert recording.self_check()[0] == 0
    rows = recording.rows("peak", "--by", "python", "--heap", "malloc")
    assert [row["inferred"] for row in rows[:4]] == [True, True, True, False]
    assert "inferred" in output_of(MEMTRACK, "peak", recording.path, "--by", "python")
    site = recording.rows("peak", "--by", "site", "--heap", "malloc")[0]
    assert (site["module"], site["function"], site["bytes"]) == ("worker_pool.so", "work", 16 * SIZE)


def test_a_call_that_allocates_nothing_is_known_by_its_wait(record, script):
    recording = record(*script("""
        run = pool.pool_run_as_rust
        for turn in range(3):
            run(SIZE)  # first
            run(SIZE)  # second
        """), flags=["--self-check"])
    assert lines_of(recording, SIZE) == ["first", "second"] * 3
    assert recording.self_check()[0] == 0


def test_a_sample_has_too_few_calls_to_infer_from(record_once, script):
    recording = record_once(*script("pool.pool_run(SIZE)  # unseen"), flags=["--sample=1K"])
    assert lines_of(recording, SIZE) == [None]


def test_a_call_that_has_returned_lends_no_line(record_once, script, tmp_path):
    shutil.copy(plugin("worker_pool"), tmp_path / "other.so")
    recording = record_once(*script("""
        other = ctypes.CDLL("./other.so")
        other.pool_start()
        run_unseen = pool.pool_run_unseen
        pool.pool_run(SIZE)  # returned
        kept = bytearray(100000)
        run_unseen(SIZE)
        other.pool_run(1)  # in another library
        run_unseen(SIZE)
        """))
    assert lines_of(recording, SIZE) == ["returned", None, None]


def test_two_threads_that_call_at_once_share_a_line_or_have_none(record_once, script):
    recording = record_once(*script("""
        def call(function):
            function()
        def serve(function):
            function()  # shared
        def beside(count, waiter, runner):
            held = threading.Thread(target=waiter, args=[lambda: pool.pool_hold()])
            held.start()
            while pool.pool_held() < count:
                time.sleep(0.001)
            running = threading.Thread(target=runner, args=[lambda: pool.pool_run(SIZE)])
            running.start()
            running.join()
            pool.pool_release()
            held.join()
        beside(1, serve, serve)
        beside(2, serve, call)
        """))
    assert lines_of(recording, SIZE) == ["shared", None]


def test_a_background_thread_is_not_blamed_on_a_call_that_it_overlaps(record_once, script):
    recording = record_once(*script("""
        wait, run = pool.pool_await_chores, pool.pool_run_during_chores
        pool.pool_start_chores()  # creator
        kept = bytearray(100000)
        wait(60)
        run(3)  # unrelated
        kept = bytearray(100000)
        """))
    lines = lines_of(recording, CHORE_SIZE)
    assert len(lines) >= 63 and not any(lines[-60:])


@pytest.mark.parametrize("afterwards", [
    pytest.param("sys.stdin.read(1)", marks=pytest.mark.ptrace),
    "while not is_ready(): run_unseen(1)",
])
def test_the_line_is_given_up_once_the_kernel_shows_that_the_call_is_over(record_once, script, afterwards):
    """The script allocates nothing after the call, so its records cannot tell."""
    command = script(f"""
        import select
        run_unseen = pool.pool_run_unseen
        is_ready = lambda: select.select([0], [], [], 0)[0]
        sys.stdin = open(0, "rb", buffering=0)
        print("started", flush=True)
        pool.pool_start_chores()  # creator
        {afterwards}
        """)
    with record_once.start(*command) as process:
        process.expect("started")
        recording = Recording(record_once.path)
        wait_until(lambda: None in lines_of(recording, CHORE_SIZE)[-1:])
        assert process.finish().returncode == 0
    assert set(lines_of(recording, CHORE_SIZE)) <= {"creator", None}
