"""Recording under gVisor, which has no pagemap, a vDSO at the top of the address space, and sockets of its own."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import MEMTRACK, MEMTRACKD, line_of, output_of, program, run, tool

CHILDREN = 20
THREADS = 4  # as in dead_stacks.c
RECORDING = "/dev/shm/run.db"  # the sandbox's own


@pytest.fixture
def sandbox():
    """What to put before a command. Nothing that it writes is left afterwards."""
    prefix = [tool("runsc", "runsc"), "--root", Path("runsc").resolve(), "--network=none", "--ignore-cgroups",
              *(["--rootless"] if os.geteuid() else []), "do"]
    probe = run(*prefix, "true")
    if probe.returncode != 0:
        pytest.skip(f"not applicable: gVisor cannot start here: {probe.stderr.strip()}")
    return prefix


def report_on(sandbox, command, *report):
    steps = ([MEMTRACKD, "run", "-o", RECORDING, "--", *command], [MEMTRACK, *report, RECORDING, "--json"])
    return json.loads(output_of(*sandbox, "sh", "-c", " && ".join(shlex.join(map(str, step)) for step in steps)))


@pytest.mark.parametrize("fate", ["joined", "running"])
def test_a_process_is_scanned(sandbox, fate):
    report = report_on(sandbox, [program("scan/dead_stacks"), "guarded", fate], "leaks")
    first = report["rows"][0]
    assert (first["kind"], first["blocks"], first["line"]) == ("lost", THREADS, line_of("scan/dead_stacks.c", "lost"))
    assert any("no /proc/PID/pagemap" in warning for warning in report["warnings"])


def test_every_child_is_recorded(sandbox):
    report = report_on(sandbox, ["sh", "-c", "/bin/true & " * CHILDREN + "wait"], "summary", "--top", 0)
    assert report["complete"], report["warnings"]
    assert [row["command"] for row in report["rows"]].count("/bin/true") == CHILDREN
