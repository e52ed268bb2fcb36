"""What the tests of attach and serve share: programs that take orders, a daemon, and looks at a process's code."""

import contextlib
import functools
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MEMTRACK, MEMTRACKD, SOURCE, TRACER, Process, Recording, output_of, program, run, tool, wait_until

PUPPET_STATUS = 7  # as in puppet.h
WRONG_CALL = 2
OWN_FAILURE = 125
NOBODY = 65534
AS_NOBODY: dict = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@functools.cache
def may_ptrace():
    """Whether one child of ours may open another's memory, which takes the same rights."""
    with Process("cat") as target:
        return run("sh", "-c", f"exec 3< /proc/{target.pid}/mem").returncode == 0


def require_ptrace():
    if not may_ptrace():
        pytest.skip("not applicable: ptrace needs root with CAP_SYS_PTRACE, or kernel.yama.ptrace_scope set to 0")


def build(compiler, package, source, output, *flags):
    """Compiles tests/programs/SOURCE, or skips the test if `package` is missing."""
    command = [tool(compiler, package), "-D_GNU_SOURCE", "-O2", "-g", "-fno-builtin", "-pthread", "-o", output]
    probe = run(*command, "-xc", "-", "-xnone", *flags, input="#include <errno.h>\nint main(void) { return 0; }")
    if probe.returncode != 0:
        pytest.skip(f"{compiler} cannot build with {' '.join(flags)}: apt-get install {package}")
    output_of(*command, SOURCE / "tests/programs" / source, *flags)
    return Path(output).resolve()


class Puppet(Process):
    """A program that says "done" when it is ready, and again after each order. See tests/programs/puppet.h."""

    def __init__(self, *command, **options):
        super().__init__(*(command or [program("puppet")]), **options)
        self.orders = 0

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.push(self)
            self.await_done()
            stack.pop_all()
        return self

    def await_done(self):
        def is_done():
            has_ended = self.child.poll() is not None
            done = self.text().count("done\n") > self.orders
            assert done or not has_ended, f"it ended with {self.child.returncode}: {self.text('stderr')}"
            return done
        wait_until(is_done)

    def do(self, *orders):
        for order in orders:
            self.send(f"{order}\n")
            self.orders += 1
            self.await_done()

    def assert_ends_well(self, status=PUPPET_STATUS, also=""):
        """`also` is what it prints besides "done"."""
        result = self.finish()
        assert (result.returncode, re.sub(r"(?m)^memtrackd: .*\n", "", result.stderr)) == (status, "")
        assert (result.stdout.count("done\n"), result.stdout.replace("done\n", "")) == (self.orders + 1, also)


class Announcer(Process):
    """A command that is ready once its standard error has `announcement`."""

    announcement = ""

    def __enter__(self):
        def has_announced():
            has_ended = self.child.poll() is not None
            announced = self.announcement in self.text("stderr")
            assert announced or not has_ended, self.text("stderr")
            return announced
        with contextlib.ExitStack() as stack:
            stack.push(self)
            wait_until(has_announced)
            stack.pop_all()
        return self


class Attachment(Announcer):
    """`memtrack attach` with a file of its own."""

    announcement = "recording pid"

    def __init__(self, pid, *flags, path="attach.db", memtrack=MEMTRACK, **options):
        super().__init__(memtrack, "attach", pid, "-o", path, *flags, **options)
        self.recording = Recording(Path(path).resolve())

    def ended(self, complete=True):
        """Waits for it to end by itself, and returns the recording."""
        self.recording.result = self.wait()
        assert self.recording.result.returncode == 0, self.recording.result.stderr
        assert self.recording.is_finished()
        if complete:
            self.recording.assert_complete()
        return self.recording

    def interrupt(self, number=signal.SIGINT, complete=True):
        os.killpg(self.pid, number)
        return self.ended(complete)


def record_orders(puppet, *orders, flags=(), complete=True, **options):
    """Attaches for as long as the orders take."""
    with Attachment(puppet.pid, *flags, **options) as attachment:
        puppet.do(*orders)
        return attachment.interrupt(complete=complete)


def joining(server, transport="shared"):
    """The environment of a program that is to be recorded by that daemon."""
    return {"MEMTRACK_SOCKET": server.socket, "LD_PRELOAD": TRACER, "MEMTRACK_TRANSPORT": transport}


class Server(Announcer):
    """`memtrackd serve`. A `socket` of None is the default one."""

    announcement = "listening at"

    def __init__(self, *flags, path="all.db", socket="s/socket", memtrackd=MEMTRACKD, **options):
        self.socket = socket and Path(socket).resolve()
        super().__init__(memtrackd, "serve", "-o", path, *(["--socket", self.socket] if socket else []), *flags,
                         **options)
        self.recording = Recording(Path(path).resolve())

    def prefix(self, *flags, memtrackd=MEMTRACKD):
        return [memtrackd, "run", "--socket", self.socket, *flags, "--"]

    def attach(self, pid, *flags):
        output_of(MEMTRACK, "attach", pid, "--socket", self.socket, *flags)

    def mark(self, name="settled"):
        output_of(MEMTRACK, "mark", name, self.recording.path)

    def stop(self, number=signal.SIGTERM):
        os.kill(self.pid, number)
        self.recording.result = self.wait()
        assert self.recording.result.returncode == 0, self.recording.result.stderr
        assert self.recording.is_finished()
        return self.recording


def detach(pid, *flags):
    output_of(MEMTRACK, "detach", pid, *flags)


def changed_code(pid):
    """The names of the files whose code in the process is not what is in the file."""
    changed = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if match := re.fullmatch(r"(\w+)-(\w+) r.x. (\w+) \S+ \d+ +(/\S+)", line):
                start, end, offset = (int(number, 16) for number in match.groups()[:3])
                with open(f"/proc/{pid}/root{match[4]}", "rb") as file:
                    original = os.pread(file.fileno(), end - start, offset)
                if os.pread(memory.fileno(), len(original), start) != original or "rwx" in line:
                    changed.add(re.sub(r"^libc-2.*", "libc.so.6", Path(match[4]).name))  # its name before 2.34
    return changed


def descriptors_of(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/fd")))


def assert_one_line(result: subprocess.CompletedProcess, status, pattern):
    """A refusal is one line on standard error."""
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert re.fullmatch(r"memtrackd?: .*\n", result.stderr) and re.search(pattern, result.stderr), result.stderr
