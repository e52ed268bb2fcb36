"""The daemon is killed at random moments, while it records and while it scans and finishes."""

import contextlib
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Recorder, Recording, child_named, has_ended, program, wait_until

KILLS = 100
AT_ONCE = 20
LONGEST_RUN_SECONDS = 1.6  # past the second save
LONGEST_FINISH_SECONDS = 0.1
FIRST_SIZE = 1001  # as in numbered_leaks.c
STATUS = 5
STATE = f"""SELECT (SELECT * FROM pragma_integrity_check) AS integrity,
    (SELECT total(allocs) FROM heaps) AS allocs, (SELECT count(*) FROM allocations) AS events,
    (SELECT total(live_bytes) FROM heaps) AS live_bytes, (SELECT total(size) FROM live_blocks) AS live_events,
    count(*) AS leaks, coalesce(max(size) - {FIRST_SIZE} + 1, 0) AS latest
    FROM live_blocks WHERE size >= {FIRST_SIZE}"""


def kill_once(folder, seed):
    """Returns how many of the leaks the file has."""
    chance = random.Random(seed)
    folder.mkdir()
    recorder = Recorder(folder, chance.choice(["shared", "stream"]))
    with recorder.start(program("numbered_leaks")) as process:
        recording = Recording(recorder.path)
        process.expect("started")
        daemon = child_named(process.pid, "memtrackd")
        time.sleep(chance.uniform(0, LONGEST_RUN_SECONDS))
        committed = recording.value("SELECT total(allocs) FROM heaps")
        handle = os.pidfd_open(daemon)
        if is_finishing := chance.random() < 1 / 3:
            process.send()
            process.expect("finished")
            time.sleep(chance.uniform(0, LONGEST_FINISH_SECONDS))
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)
        wait_until(lambda: has_ended(daemon))
        result = process.finish()
    assert (result.returncode, result.stdout) == (STATUS, "started\nfinished\n"), seed
    report = recording.report("sql", STATE)
    (state,) = report["rows"]
    assert state["integrity"] == "ok" and state["allocs"] >= committed, seed
    # The counters and the events end at the same moment, and nothing before it is missing.
    assert (state["allocs"], state["live_bytes"], state["leaks"]) == (
        state["events"], state["live_events"], state["latest"]), seed
    assert recording.rows("leaks", "--all") or not state["leaks"], seed
    assert not report["complete"] or (is_finishing and recording.is_finished()), seed
    assert is_finishing or "incomplete" in result.stderr, seed
    return state["leaks"]


@pytest.mark.slow
def test_the_program_finishes_and_the_file_has_all_that_was_committed(tmp_path):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        leaks = list(pool.map(lambda seed: kill_once(tmp_path / str(seed), seed), range(KILLS)))
    assert any(leaks)
