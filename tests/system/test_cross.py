"""The AArch64 build under qemu-user: tracer, daemon and reports. scripts/check-cross builds it and runs this."""

import json
import os
import signal

import pytest
from attaching import Announcer
from harness import LEAKS, MEMTRACK, MEMTRACKD, TRACER, Recording, output_of, plugin, program

pytestmark = pytest.mark.skipif("MEMTRACK_SYSROOT" not in os.environ,
                                reason="not applicable: scripts/check-cross makes that build")
QEMU = ["qemu-aarch64", "-L", os.environ.get("MEMTRACK_SYSROOT")]


class Daemon(Announcer):
    announcement = "listening"


class EmulatedRecording(Recording):
    def report(self, name, *arguments):
        return json.loads(output_of(*QEMU, MEMTRACK, name, self.path, "--json", *arguments))


def record(*command, transport="shared"):
    """`run` would exec the program, which the kernel cannot do for another architecture."""
    with Daemon(*QEMU, MEMTRACKD, "serve", "-o", "run.db", "--socket", "socket") as daemon:
        output_of(*QEMU, "-E", f"LD_PRELOAD={TRACER}", "-E", f"MEMTRACK_SOCKET={os.path.abspath('socket')}",
                  "-E", f"MEMTRACK_TRANSPORT={transport}", *command)
        daemon.child.send_signal(signal.SIGTERM)
        assert daemon.wait().returncode == 0
    recording = EmulatedRecording("run.db")
    recording.assert_complete()
    assert recording.value("SELECT count(*) FROM modules WHERE name = 'ld-linux-aarch64.so.1'")
    return recording


def test_a_leak_has_its_line_and_its_callers(transport):
    recording = record(program("leak"), transport=transport)
    assert recording.counts("leak.c", "leak") == (LEAKS, LEAKS)
    (row,) = recording.rows("hotspots", "--module", "leak")
    assert (row["stack"][0]["function"], row["stack"][-1]["function"]) == ("main", "_start")


def test_plugins_that_follow_each_other_are_blamed_apart():
    recording = record(program("plugin_host"), "open", plugin("first_twin"), "run", "close",
                       "open", plugin("second_twin"), "run")
    rows = recording.rows("hotspots", "--module", "*twin.so", "--under", "main")
    assert {row["module"]: (row["function"], row["allocs"]) for row in rows} == {
        "first_twin.so": ("leak_in_first", LEAKS), "second_twin.so": ("leak_in_second", LEAKS)}


def test_threads_free_each_others_blocks():
    assert record(program("handoff")).counts("handoff.c", "block") == (4 * 100000, 0)


def test_a_stack_goes_on_past_a_signal_handler():
    recording = record(program("signal_frames"))
    functions = recording.functions(recording.value("SELECT DISTINCT stack_id FROM allocations WHERE size = 1001"))
    assert functions[:2] == ["allocate", "handle"] and {"interrupt", "main"} < set(functions)
