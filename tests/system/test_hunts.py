"""Programs whose memory grows: the first finding is the cause. Those for other Pythons are in test_conda_hunts.py."""

import pytest
from harness import MEMTRACK, MIB, output_of
from verdicts import Hunt, assert_found, assert_names_line, record_hunt

pytestmark = [pytest.mark.slow, pytest.mark.tuned]

TRACEBACK = "__main__.OVERLOADED.__traceback__"
HUNTS = [
    Hunt("among_temporaries.py", "growing", 30, 60, holder="__main__.AUDIT", advice="entries from AUDIT"),
    Hunt("cached_method.py", "growing", 65, 80,
         holder="__main__.Image.brightness (lru_cache)", advice="has self in its keys"),
    Hunt("deflate_not_ended.c", "lost", 70, 80, module="libz"),
    Hunt("endless_buffer.py", "growing", 60, 90, holder="__main__.parser.buffer"),
    Hunt("exit_handlers.py", "growing", 65, 80, holder="atexit.register*"),
    Hunt("forgotten_decref.py", "growing", 22, 38, what="int", advice="Py_DECREF"),
    Hunt("hook_activations.py", "growing", 65, 80, what="tensor"),
    Hunt("huge_request.py", "out_of_memory", 16384, 16385, status=1),
    Hunt("kept_futures.py", "growing", 65, 80, what="bytes", holder="__main__.futures"),
    Hunt("late_start.py", "growing", 45, 60),
    Hunt("leak_then_evaluation.py", "grew", 65, 80, what="tensor", holder="__main__.outputs", advice="autograd graphs"),
    Hunt("list_in_workers.py", "copy_on_write", 60, 100, has_line=False),
    Hunt("logger_per_connection.py", "growing", 20, 35, holder="logging.*.loggerDict"),
    Hunt("mapped_by_syscall.c", "growing", 65, 76, holder="buffers in mapped_by_syscall"),
    Hunt("never_joined.c", "stacks", 15, 45),
    Hunt("pending_tasks.py", "growing", 10, 28),
    Hunt("pinned_heap.py", "allocator_free", 70, 100, what="glibc"),
    Hunt("profile_cache.py", "growing", 55, 105, what="float", holder="__main__.PROFILES"),
    Hunt("returned_string.py", "lost", 55, 60),
    Hunt("segments_not_unlinked.py", "shared", 40, 49),
    Hunt("shared_exception.py", "growing", 65, 80, holder=TRACEBACK, advice="Raise a new exception"),
    Hunt("shared_exception.py idle", "growing", 65, 80, holder=TRACEBACK),
    Hunt("shared_exception.py import", "growing", 65, 80, holder=TRACEBACK),
    Hunt("statements_not_finalized.c", "growing", 40, 70, module="libsqlite3"),
    Hunt("streamed_xml.py", "growing", 60, 105),
    Hunt("summed_loss.py", "growing", 65, 80, what="tensor", holder="__main__.running_loss"),
    Hunt("untouched_buffer.py", "filling", 60, 100),
]


@pytest.mark.parametrize("hunt", HUNTS, ids=str)
def test_the_first_finding_is_the_cause(record_once, hunt):
    assert_found(record_once, hunt)


def test_four_causes_are_four_findings_in_order(record_once):
    recording = record_hunt(record_once, "four_leaks.py")
    findings = recording.report("leaks")["findings"]
    assert len(findings) == 4
    for finding, marker, mib in zip(findings, ("allocates", "second", "third", "fourth"), (38, 29, 19, 10)):
        assert_names_line(finding, "hunts/four_leaks.py", marker)
        assert finding["bytes"] / MIB == pytest.approx(mib, rel=0.15)
    holders = ["__main__.EMBEDDINGS", "__main__.tracker.frames", "__main__.Tokenizer.size (lru_cache)",
               "garbage cycles"]
    assert [finding["holder"] for finding in findings] == holders
    assert [finding["kind"] for finding in findings] == ["growing"] * 3 + ["garbage"]
    # All four lines allocate at one site in NumPy, so its row is split.
    why = recording.rows("leaks", "--why")[0]["why"]
    assert (why["holder"], [holder["path"] for holder in why["holders"]][:3]) == (None, holders[:3])
    screen = output_of(MEMTRACK, "leaks", recording.path, "--why")
    assert "is held by __main__.EMBEDDINGS (dict)" in screen and "_PyRuntime" not in screen
