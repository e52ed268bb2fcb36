"""Runs the built programs and reads their recordings. MEMTRACK_BUILD names the build folder."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMTRACK_BUILD", SOURCE / "build")).resolve()
MEMTRACK = BUILD / "memtrack"
MEMTRACKD = BUILD / "memtrackd"
TRACER = BUILD / "libmemtrack.so"
IS_TUNED = all(f'S["{feature}_TRUE"]=""' in (BUILD / "config.status").read_text()
               for feature in ("FAST_UNWIND", "PATCHES", "PTRACE"))
WORKLOADS = SOURCE / "bench/workloads"
TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.01
SIGNAL_BASE = 128
MIB = 1 << 20
LEAKS = 100  # as in scenario.h
FORMS_OF_NEW = {"plain": 11, "array": 12, "sized": 13, "sized-array": 14, "nothrow": 15, "nothrow-array": 16,
                "aligned": 64, "aligned-array": 128, "sized-aligned": 192, "sized-aligned-array": 256, "both": 320,
                "both-array": 384}  # the size at each marker of forms_of_new.h


def program(name):
    return BUILD / "tests/programs" / name


def plugin(name):
    return program("plugins") / f"{name}.so"


def tool(name, package):
    return shutil.which(name) or pytest.skip(f"{name} is missing: apt-get install {package}")


def line_of(source, marker):
    """The number of the line in tests/programs/SOURCE that has the comment /* @MARKER */."""
    lines = (SOURCE / "tests/programs" / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if f"/* @{marker} */" in line)
    return number


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(POLL_SECONDS)
    return result


def status_of(pid):
    """The fields of /proc/PID/status, or none once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def threads_of(pid):
    return [status_of(thread) for thread in os.listdir(f"/proc/{pid}/task")]


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: status_of(pid)["State"].startswith("T"))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def children_of(pid):
    candidates = (int(entry.name) for entry in Path("/proc").glob("[0-9]*"))
    return [child for child in candidates if status_of(child).get("PPid") == str(pid)]


def child_named(pid, name):
    (child,) = (child for child in children_of(pid) if status_of(child).get("Name") == name)
    return child


def has_ended(pid):
    return status_of(pid).get("State", "Z").startswith("Z")


def own_memory(pid):
    """The resident bytes that are not a file's."""
    status = status_of(pid)
    return sum(int(status[name].split()[0]) for name in ("RssAnon", "RssShmem")) * 1024


class Process:
    """A command in a session of its own, which is killed if it is still running when the context ends.

    Its output goes to files, so that a child that outlives it holds nobody up. `env` adds to the environment.
    """

    def __init__(self, *command, env=None, **options):
        self.outputs = {name: tempfile.TemporaryFile("a+b") for name in ("stdout", "stderr")}
        options = {"stdin": subprocess.PIPE, "bufsize": 0, **self.outputs, **options}
        environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()}
        self.child = subprocess.Popen(list(map(str, command)), env=environment, start_new_session=True, **options)
        self.pid = self.child.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.child.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.child.wait()
        for file in filter(None, (self.child.stdin, self.child.stdout, self.child.stderr, *self.outputs.values())):
            file.close()

    def text(self, name="stdout"):
        descriptor = self.outputs[name].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="backslashreplace")

    def expect(self, pattern):
        """Waits for standard output to match."""
        return wait_until(lambda: re.search(pattern, self.text()))

    def send(self, text="\n"):
        assert self.child.stdin
        self.child.stdin.write(text.encode())

    def wait(self, timeout=TIMEOUT_SECONDS):
        status = self.child.wait(timeout)
        return subprocess.CompletedProcess(self.child.args, status, self.text("stdout"), self.text("stderr"))

    def finish(self, timeout=TIMEOUT_SECONDS):
        """Closes standard input, and waits."""
        if self.child.stdin:
            self.child.stdin.close()
        return self.wait(timeout)


def run(*command, input="", timeout=TIMEOUT_SECONDS, **options):
    with Process(*command, **options) as process:
        if input:
            with contextlib.suppress(BrokenPipeError):
                process.send(input)
        return process.finish(timeout)


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_same_behaviour(traced, untraced):
    """What memtrackd adds to standard error is left out of the comparison."""
    assert traced.stdout == untraced.stdout, traced.stderr
    assert re.sub(r"(?m)^memtrackd: .*\n", "", traced.stderr) == untraced.stderr
    assert traced.returncode == (untraced.returncode if untraced.returncode >= 0 else SIGNAL_BASE - untraced.returncode)


class Recording:
    """A recording, as memtrack reports it. `result` is how memtrackd ended, and what it and the command printed."""

    def __init__(self, path, result=None):
        self.path = Path(path)
        self.result = result

    def report(self, name, *arguments):
        return json.loads(output_of(MEMTRACK, name, self.path, "--json", *arguments))

    def rows(self, name, *arguments):
        return self.report(name, "--top", 0, *arguments)["rows"]

    def sql(self, query):
        return self.report("sql", query)["rows"]

    def table(self, query):
        return [tuple(row.values()) for row in self.sql(query)]

    def value(self, query):
        ((value,),) = self.table(query)
        return value

    def summary(self, *arguments):
        """The row of the only process image."""
        (row,) = self.rows("summary", *arguments)
        return row

    def is_finished(self):
        return bool(self.table("SELECT 1 FROM recording WHERE key = 'finished' AND value"))

    def warnings(self, pattern=""):
        return [warning for warning in self.report("summary")["warnings"] if re.search(pattern, warning)]

    def is_complete(self):
        return self.report("summary")["complete"]

    def assert_complete(self):
        report = self.report("summary")
        assert report["complete"], report["warnings"]

    def sites(self, source, marker):
        """The rows of the table `sites` for a marked line."""
        return self.sql(f"SELECT * FROM sites WHERE '/' || file GLOB '*/{source}' AND line = {line_of(source, marker)}"
                        " ORDER BY process_id, module")

    def site(self, source, marker):
        sites = self.sites(source, marker)
        assert len(sites) == 1, f"@{marker} in {source}: {sites}"
        return sites[0]

    def counts(self, source, marker):
        """The allocations and the live blocks of a marked line."""
        site = self.site(source, marker)
        return site["allocs"], site["live_blocks"]

    def count_of_size(self, table, size):
        """The loader's blocks are left out, since its copies of paths can have any size."""
        return self.value(f"SELECT count(*) FROM {table} WHERE size = {size} AND stack_id NOT IN"
                          " (SELECT stack_id FROM stack_frames WHERE depth = 0 AND module GLOB 'ld-*')")

    def frames(self, stack_id):
        return self.sql(f"SELECT * FROM stack_frames WHERE stack_id = {stack_id} ORDER BY depth")

    def functions(self, stack_id):
        return [frame["function"] for frame in self.frames(stack_id)]

    def self_check(self):
        """How many stacks differed from libunwind's, and how many were compared, over all images."""
        counts = re.findall(r"self-check: (\d+) of (\d+) stacks", "\n".join(self.warnings()))
        return sum(int(different) for different, _ in counts), sum(int(compared) for _, compared in counts)


class Recorder:
    """Records commands into a folder with `memtrackd run`."""

    def __init__(self, folder, transport="shared"):
        self.folder = Path(folder)
        self.transport = transport
        self.count = 0
        self.path = None

    def prefix(self, *flags):
        """What to put before a command to record it in a new file, which `path` then names."""
        self.count += 1
        self.path = self.folder / f"run{self.count}.db"
        return [MEMTRACKD, "run", "-o", self.path, f"--transport={self.transport}", *flags, "--"]

    def start(self, *command, flags=(), **options):
        return Process(*self.prefix(*flags), *command, **options)

    def __call__(self, *command, flags=(), status=0, compare=True, complete=True, **options):
        """Checks the exit status, that the command behaves as untraced, and that nothing was lost or made up."""
        result = run(*self.prefix(*flags), *command, **options)
        recording = Recording(self.path, result)
        assert result.returncode == status, result.stderr
        if compare:
            assert_same_behaviour(result, run(*command, **options))
        if complete:
            recording.assert_complete()
        if status == 0 and "--check" not in flags:
            assert "heap error" not in result.stderr
        return recording
