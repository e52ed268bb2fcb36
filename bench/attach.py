"""What an attach costs its target, and one daemon under many programs."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

from measure import TIMEOUT_S, WORKLOADS, Bench, print_table, timed

TORCH = [sys.executable, "-B", str(WORKLOADS / "on_demand.py")]
WATCH_S = 0.5
PROGRAMS = 64
MS_PER_S = 1000


class Target:
    """A process that answers each line with one line."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = str(process.pid)

    def read(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit(f"{self.process.args!r} has ended")

    def ask(self, order: str) -> str:
        print(order, file=self.process.stdin, flush=True)
        return self.read()


@contextmanager
def started(command: list[str]) -> Iterator[Target]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        target = Target(process)
        target.read()
        yield target


@contextmanager
def until_terminated(command: list[str]) -> Iterator[None]:
    """For `attach` and `serve`, whose first line says that they are at work."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        first_line = process.stderr.readline()
        try:
            yield
        finally:
            process.terminate()
            rest = process.communicate(timeout=TIMEOUT_S)[1]
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{first_line}{rest}")


def attach_command(bench: Bench, target: Target) -> list[str]:
    return bench.memtrack("attach", target.pid, "-o", str(bench.recording), "--force")


def query(bench: Bench, sql: str) -> list[Any]:
    """The first row. A figure from a recording that lost anything would mean nothing."""
    report = json.loads(timed(bench.memtrack("sql", str(bench.recording), "--json", sql))[1])
    if not report["complete"]:
        sys.exit(f"the recording is incomplete: {report['warnings']}")
    return list(report["rows"][0].values())


def longest_pause(target: Target, stack: ExitStack, command: list[str] | None = None) -> float:
    """Watches while `command` starts, or else while the one on `stack`, if any, ends."""
    target.ask("watch")
    if command:
        stack.enter_context(until_terminated(command))
    else:
        stack.close()
    time.sleep(WATCH_S)
    return float(target.ask("stop"))


def attach_once(bench: Bench) -> list[float]:
    """On a new process, since a later attach finds the tracer loaded."""
    with started(TORCH) as target, ExitStack() as stack:
        undisturbed = longest_pause(target, stack)
        start = time.time()
        attaching = longest_pause(target, stack, attach_command(bench, target))
        detaching = longest_pause(target, stack)
    (first_ms,) = query(bench, "SELECT min(allocated_ms) + (SELECT value FROM recording WHERE key = 'started_unix_ms')"
                               " FROM allocations")
    return [undisturbed, attaching, detaching, first_ms / MS_PER_S - start]


def pauses(bench: Bench) -> None:
    figures = [("Longest pause, left alone", ""), ("Longest pause during the attach", "50 ms"),
               ("Longest pause during the detach", "50 ms"), ("From the command to the first event", "500 ms")]
    samples = zip(*(attach_once(bench) for _ in range(bench.runs)))
    print_table(["Attach to PyTorch", "Median", "Worst", "Goal"],
                [[name, f"{median(seconds) * MS_PER_S:.1f} ms", f"{max(seconds) * MS_PER_S:.1f} ms", goal]
                 for (name, goal), seconds in zip(figures, samples)])


def compare(bench: Bench, name: str, command: list[str], order: str) -> list[str]:
    preload = [str(bench.build / "memtrackd"), "run", "-q", "--force", "-o", str(bench.scratch / "preloaded.db"), "--"]
    prefixes: list[list[str]] = [[], preload, [], []]
    samples: list[list[float]] = [[], [], [], []]
    with ExitStack() as stack:
        targets = [stack.enter_context(started(prefix + command)) for prefix in prefixes]
        *_, attached, detached = targets
        with until_terminated(attach_command(bench, detached)):
            expected = detached.ask(order)
        stack.enter_context(until_terminated(attach_command(bench, attached)))
        for _ in range(1 + bench.runs):
            for target, times in zip(targets, samples):
                start = time.perf_counter()
                if target.ask(order) != expected:
                    sys.exit(f"{name} printed something else")
                times.append(time.perf_counter() - start)
    if not query(bench, "SELECT sum(allocs) FROM heaps")[0]:
        sys.exit(f"the attach recorded nothing of {name}")
    bare, preloaded, while_attached, afterwards = (median(times[1:]) for times in samples)
    return [name, f"{bare:.3f} s", *(f"{seconds / bare:.2f}x" for seconds in (preloaded, while_attached)),
            f"{while_attached / preloaded - 1:+.0%}", f"{afterwards / bare:.2f}x"]


def overhead(bench: Bench) -> None:
    churn = [str(bench.build / "bench" / "churn-on-demand"), "1", "3000000", "32"]
    print_table(["Workload", "Bare", "Preloaded", "Attached", "Attached against preloaded", "After detach"],
                [compare(bench, "churn 1 3000000 32", churn, ""),
                 compare(bench, "PyTorch, small tensors", TORCH, "small"),
                 compare(bench, "ResNet-18, 10 images", TORCH, "infer")])


def run_together(command: list[str], count: int) -> float:
    with ExitStack() as stack:
        targets = [stack.enter_context(started(command)) for _ in range(count)]
        start = time.perf_counter()
        for target in targets:
            print(file=target.process.stdin, flush=True)
        for target in targets:
            target.read()
        seconds = time.perf_counter() - start
    return seconds


def serve(bench: Bench, command: list[str], count: int) -> tuple[float, int]:
    """Returns the seconds that the programs took, and the calls in the file."""
    daemon = str(bench.build / "memtrackd")
    socket = ["--socket", str(bench.scratch / "socket")]
    with until_terminated([daemon, "serve", "--force", "-o", str(bench.recording), *socket]):
        seconds = run_together([daemon, "run", "-q", *socket, "--", *command], count)
    return seconds, query(bench, "SELECT sum(allocs + frees) FROM heaps")[0]


def crowd(bench: Bench) -> None:
    command = [str(bench.build / "bench" / "churn-on-demand"), "1", "300000", "32"]
    expected = PROGRAMS * serve(bench, command, 1)[1]
    bare = median(run_together(command, PROGRAMS) for _ in range(bench.runs))
    runs = [serve(bench, command, PROGRAMS) for _ in range(bench.runs)]
    print_table(["Programs at once", "Calls", "Bare", "Under serve", "Most calls lost"],
                [[f"{PROGRAMS} of churn 1 300000 32", f"{expected:,}", f"{bare:.2f} s",
                  f"{median(seconds for seconds, _ in runs):.2f} s", f"{max(expected - calls for _, calls in runs)}"]])


PARTS = {"attach pauses": pauses, "attach overhead": overhead, "serve": crowd}
