"""The scan's verdicts, what holds a block, suppressions, and the gate on leaks."""

import re
import sys
from pathlib import Path

import pytest
from attaching import Attachment, assert_one_line
from harness import IS_TUNED, LEAKS, MEMTRACK, Process, Recording, line_of, output_of, program, run, tool

SOURCE = "reachability.cc"
NODES = 10
KINDS = {
    "small": {"lost": LEAKS},
    "head": {"lost": 1},
    "tail": {"indirect": NODES - 1},
    "cycle": {"lost": 1, "indirect": NODES - 1},
    "in-freed": {"lost": 1},
    "huge": {"reachable": 1},
    "entry": {"reachable": 1},
    "array": {"reachable": 1},
    "mapped": {"reachable": 1},
    "interior": {"possible": 1},
    "behind-interior": {"possible": 1},
}
OF_THREAD = {
    "main": {"tls": {"reachable": 1}},
    "ended": {"tls": {"lost": 1}},
    "running": {"tls": {"reachable": 1}, "register": {"reachable": 1}},
}
LOST_BYTES = LEAKS * 24 + 2 * NODES * 48 + 130
THREADS = ["main", "ended", "running"]


def rows_at(rows, marker):
    return [row for row in rows if row["line"] == line_of(SOURCE, marker) and row["file"].endswith(SOURCE)
            and row["heap"] == "malloc"]


def assert_kinds(rows, expected):
    assert {marker: {row["kind"]: row["blocks"] for row in rows_at(rows, marker)} for marker in expected} == expected


@pytest.fixture
def leaky(record_once):
    return record_once(program("reachability"), "main")


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_each_block_gets_memchecks_kind(record, thread, allocator):
    recording = record(program("reachability"), thread, env={"LD_PRELOAD": allocator})
    expected = {**KINDS, **OF_THREAD[thread]}
    if allocator and not IS_TUNED:
        del expected["array"]  # jemalloc serves new itself, which takes an entry patch to see
    assert_kinds(recording.rows("leaks", "--all"), expected)


@pytest.mark.parametrize("thread", ["main", THREADS[-1]])
def test_lost_totals_equal_memchecks(record_once, thread):
    memcheck = run(tool("valgrind", "valgrind"), "--leak-check=summary", program("reachability"), thread).stderr
    totals = record_once(program("reachability"), thread).report("leaks")["totals"]
    for kind, words in (("lost", "definitely"), ("indirect", "indirectly")):
        found = re.search(rf"{words} lost: (\d+) bytes in (\d+) blocks", memcheck.replace(",", ""))
        assert found and totals[kind] == {"bytes": int(found[1]), "blocks": int(found[2])}
    assert totals["lost"]["bytes"] + totals["indirect"]["bytes"] == LOST_BYTES


def test_the_lost_rank_first_and_the_rest_is_one_line(leaky):
    rows = leaky.report("leaks")["rows"]
    assert rows[0]["line"] == line_of(SOURCE, "small")
    assert {row["kind"] for row in rows} == {"lost", "indirect"}
    table = output_of(MEMTRACK, "leaks", leaky.path, "--by", "site")
    assert re.search(r"(?m)^Also live: 64\.\d MiB in \d+ blocks reachable", table)
    everything = leaky.rows("leaks", "--all", "--heap", "malloc")
    assert everything[0]["kind"] == "lost"
    assert sum(row["bytes"] for row in everything) == leaky.summary()["live_bytes"]


def test_why_names_the_global_and_the_chain(leaky):
    (entry,) = rows_at(leaky.rows("leaks", "--why"), "entry")
    assert (entry["why"]["global"], entry["why"]["module"]) == ("registry", "reachability")
    assert [link["line"] for link in entry["why"]["chain"]] == [line_of(SOURCE, "registry"), line_of(SOURCE, "entry")]
    assert "held by the global registry in reachability" in output_of(MEMTRACK, "leaks", leaky.path, "--why", "--all")


@pytest.mark.tuned
@pytest.mark.ptrace
def test_a_live_process_is_scanned_and_goes_on(record_once):
    with record_once.start(program("reachability"), "running", "wait") as process:
        process.expect("waiting")
        rows = Recording(record_once.path).rows("leaks", "--scan", "--why")
        assert_kinds(rows, {**KINDS, **OF_THREAD["running"]})
        assert rows_at(rows, "register")[0]["why"]["root_kind"] in ("stack", "registers")
        assert process.finish().returncode == 0
    Recording(record_once.path).assert_complete()


@pytest.mark.tuned
@pytest.mark.ptrace
def test_after_a_late_attach_older_memory_holds_blocks():
    script = """if True:
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        older = (ctypes.c_void_p * 1000).from_address(malloc(8000))
        input("ready")
        for index in range(1000):
            older[index] = malloc(777)
            malloc(555)
        input("filled")"""
    with Process(sys.executable, "-uc", script) as target:
        target.expect("ready")
        with Attachment(target.pid) as attachment:
            target.send()
            target.expect("filled")
            totals = attachment.recording.report("leaks", "--scan")["totals"]
            attachment.interrupt()
        target.send()
        assert target.finish().returncode == 0
    assert totals["reachable"]["bytes"] >= 1000 * 777
    # Free space among the older blocks counts as roots too, and may hold a few stale addresses.
    assert totals["lost"]["blocks"] > 900 and totals["lost"]["bytes"] == totals["lost"]["blocks"] * 555


@pytest.mark.parametrize("flags", [[], ["--no-python"], pytest.param(["--python-objects"], marks=pytest.mark.tuned)])
def test_an_address_in_a_python_integer_holds_its_block(record_once, flags):
    script = """if True:
        import ctypes
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        handles = [libc.malloc(size) for size in [777, 1 << 20] * 50]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(handles))"""
    recording = record_once(sys.executable, "-c", script, flags=flags)
    rows = [row for row in recording.rows("leaks", "--all") if row["bytes"] >= 50 << 20]
    assert [(row["kind"], row["blocks"]) for row in rows] == [("reachable", 100)]


def test_without_a_scan_nothing_is_called_lost(record_once):
    recording = record_once(program("reachability"), "main", flags=["--no-scan"])
    assert {row["kind"] for row in recording.rows("leaks")} == {"unscanned"}
    assert "not proven leaks" in output_of(MEMTRACK, "leaks", recording.path, "--by", "site")
    assert "not searched for lost blocks" in output_of(MEMTRACK, "leaks", recording.path)
    assert_one_line(run(MEMTRACK, "leaks", recording.path, "--fail-on-leak"), 2, "no process .* was scanned")
    assert_one_line(run(MEMTRACK, "leaks", recording.path, "--scan"), 2, "scan")


@pytest.mark.parametrize("text", ["leak:lose\nleak:hold\n", "\ufeff# ours\r\n\r\n  leak: ^lose \r\n\tleak:h*d()$",
                                  "leak:reachability.cc", "owner:reachability$"])
def test_suppressed_blocks_stay_in_the_totals(leaky, text):
    Path("my.supp").write_bytes(text.encode())
    report = leaky.report("leaks", "--suppressions", "my.supp", "--fail-on-leak")
    assert report["rows"] == []
    assert report["totals"]["lost"]["blocks"] == 0
    assert report["totals"]["suppressed"]["bytes"] >= LOST_BYTES
    assert "suppressed" in output_of(MEMTRACK, "leaks", leaky.path, "--suppressions", "my.supp")


def test_a_suppression_covers_only_what_it_matches(leaky):
    Path("my.supp").write_text("leak:^lose\nleak:^old\nowner:^main$\n")
    assert leaky.report("leaks", "--suppressions", "my.supp")["totals"]["lost"] == {"blocks": 1, "bytes": 130}


@pytest.mark.parametrize("line", ["race:lose", "leak:", "lose"])
def test_a_bad_suppression_is_named(leaky, line):
    Path("my.supp").write_text(f"leak:fine\n\n{line}\n")
    assert_one_line(run(MEMTRACK, "leaks", leaky.path, "--suppressions", "my.supp"), 2, f"my.supp:3: '{line}'")
    assert_one_line(run(MEMTRACK, "leaks", leaky.path, "--suppressions", "absent.supp"), 2, "absent.supp")


def test_pythons_own_start_up_is_suppressed(record_once):
    recording = record_once(sys.executable, "-c", "import json, threading", flags=["--python-objects"] * IS_TUNED)
    assert recording.report("leaks", "--fail-on-leak")["rows"] == []
    assert recording.report("leaks", "--no-built-in-suppressions")["totals"]["suppressed"]["blocks"] == 0


@pytest.mark.parametrize("flag, status", [("--fail-on-leak", 1), (f"--fail-on-leak={LOST_BYTES - 1}", 1),
                                          (f"--fail-on-leak={LOST_BYTES}", 0), ("--fail-on-peak=64M", 1),
                                          ("--fail-on-peak=65M", 0), ("--fail-on-peak=lots", 2)])
def test_gates_set_the_exit_status(leaky, flag, status):
    result = run(MEMTRACK, "leaks", leaky.path, flag)
    assert result.returncode == status
    assert (flag.partition("=")[0] in result.stderr) == bool(status)
