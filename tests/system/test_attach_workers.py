"""Which descendants an attach takes."""

import contextlib
import re
import shlex
import sys

import pytest
from attaching import Attachment, Puppet, Server, changed_code, record_orders
from harness import LEAKS, MEMTRACK, Process, children_of, output_of, run, stopped

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace]

# A worker that it forked, a helper that is another program, and the same program again behind a shell.
MASTER = """
import os, subprocess, sys
worker = os.fork()
if not worker:
    sys.stdin.read()
    os._exit(0)
helper = subprocess.Popen("cat")
script = "import os, sys; print(os.getpid(), flush=True); sys.stdin.read()"
shell = subprocess.Popen(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", script], stdout=subprocess.PIPE)
print(worker, int(shell.stdout.readline()), helper.pid, shell.pid, flush=True)
sys.stdin.read()
"""


def recorded_pids(recording):
    return {pid for pid, in recording.table("SELECT pid FROM processes")}


@pytest.mark.parametrize("flags, taken", [([], 2), (["--children"], 4), (["--no-children"], 0)])
def test_other_programs_are_taken_only_when_asked(flags, taken):
    with Process(sys.executable, "-c", MASTER) as master:
        descendants = [int(pid) for pid in master.expect(r".*\n")[0].split()]
        with Attachment(master.pid, *flags) as attachment:
            recording = attachment.interrupt()
        assert not any(changed_code(pid) for pid in descendants)
        assert master.finish().returncode == 0
    assert recorded_pids(recording) == {master.pid, *descendants[:taken]}
    assert ("leaving out 2 descendants with another program; --children" in recording.result.stderr) == (not flags)


def test_workers_that_cannot_be_attached_are_named_once_and_the_rest_are_recorded():
    with Puppet() as puppet:
        puppet.do("worker", "worker", "worker")
        first, second, third = sorted(children_of(puppet.pid))
        with contextlib.ExitStack() as stack:
            with stopped(first), stopped(second):
                attachment = stack.enter_context(Attachment(puppet.pid))
            assert re.findall("warning: .*", attachment.text("stderr"))[0].startswith(
                f"warning: 2 of its descendants are not recorded, such as pid {first}: ")
            puppet.do("workers")
            recording = attachment.interrupt()
        puppet.assert_ends_well()
    assert [(site["pid"], site["live_blocks"]) for site in recording.sites("puppet.c", "worker")] == [(third, LEAKS)]
    assert len(recording.warnings(f"leave out a descendant, pid ({first}|{second}): .*stopped")) == 2
    (line,) = re.findall(".*leave out a descendant.*", output_of(MEMTRACK, "leaks", recording.path))
    assert line.endswith("(and 1 more like it)")


@pytest.mark.parametrize("flags", ["", "--children"])
def test_our_own_shell_is_left_alone(flags):
    script = f"echo $$; ('{MEMTRACK}' attach $$ -o own.db --duration 100ms {flags}; echo $?); true"
    target, status = output_of("bash", "-c", script).split()
    assert status == "0"
    assert output_of(MEMTRACK, "sql", "own.db", "--csv", "SELECT pid FROM processes").split() == ["pid", target]


def test_the_suggested_detach_restores_the_workers_too():
    with Puppet() as puppet, Server() as server:
        puppet.do("worker")
        (worker,) = children_of(puppet.pid)
        result = run(MEMTRACK, "attach", puppet.pid, "--socket", server.socket)
        assert changed_code(worker) == {"libc.so.6"}
        (suggestion,) = re.findall("until 'memtrack (.*)'", result.stderr)
        output_of(MEMTRACK, *shlex.split(suggestion))
        assert changed_code(puppet.pid) == changed_code(worker) == set()
        puppet.assert_ends_well()


def test_a_warning_that_every_worker_has_is_said_once():
    with Puppet() as puppet:
        puppet.do("worker", "worker")
        pids = [puppet.pid, *sorted(children_of(puppet.pid))]
        recording = record_orders(puppet, "workers")
    expected = f"each of 3 processes (pids {', '.join(map(str, pids))}): the recording began late"
    for command in (["summary"], ["leaks"], ["peak"], ["rss"], ["hotspots", "--csv"], ["sql", "SELECT 1"]):
        result = run(MEMTRACK, command[0], recording.path, *command[1:])
        (line,) = re.findall(".*began late.*", result.stdout + result.stderr)
        assert expected in line
    assert len(recording.warnings("began late")) == len(pids)
