"""What the tests of snapshots share: a program that waits to be read, and `memtrack snapshot` on it.

    with Target.python("KEPT = [bytearray(1000) for _ in range(10_000)]") as target:
        assert target.snapshot().holder("__main__.KEPT")["retained_bytes"] > 10_000_000

Mark such tests with pytest.mark.ptrace.
"""

import contextlib
import itertools
import re
import sys
import textwrap
from pathlib import Path

from harness import MEMTRACK, Process, Recording, run, wait_until

# Python programs get ready(), which says so and waits for a line. They end with a call of it.
PRELUDE = "def ready(): print('ready', flush=True); __import__('sys').stdin.readline()\n"
numbers = itertools.count(1)


class Snapshot(Recording):
    """A file with snapshots. `result` is how `memtrack snapshot` ended, and what it printed."""

    def holders(self, *arguments):
        return self.rows("holders", *arguments)

    def holder(self, path, *arguments):
        """The only holder with exactly this path. Pass "--depth", 0 to look among the inner ones too."""
        rows = self.holders(*arguments)
        found = [row for row in rows if row["path"] == path]
        assert len(found) == 1, f"{path} among {[(row['path'], row['retained_bytes']) for row in rows[:20]]}"
        return found[0]

    def objects(self, name, *arguments):
        """The count and the bytes of the type with this name, which are 0 if there is none."""
        rows = [row for row in self.rows("objects", *arguments) if row["type"] == name]
        return {key: sum(row[key] for row in rows) for key in ("count", "bytes")}

    def totals(self):
        """The figures of the only process's snapshot, such as understood_bytes, held_ms and notes."""
        (totals,) = self.report("holders")["snapshots"]
        return totals


def snapshot(target, *flags, path=None, **options):
    """Runs `memtrack snapshot` on a pid or a core file, with a new file in the current folder."""
    path = Path(path or f"snapshot{next(numbers)}.db").resolve()
    result = run(MEMTRACK, "snapshot", target, "-o", path, *flags, **options)
    assert result.returncode == 0, result.stderr
    return Snapshot(path, result)


class Target(Process):
    """A command that is ready to be read once it has printed a line that begins with `word`."""

    def __init__(self, *command, word="ready", **options):
        super().__init__(*command, **options)
        self.word = word
        self.steps = 0

    @classmethod
    def python(cls, code, *arguments, python=sys.executable, prefix=(), **options):
        """Runs `code` from a file whose line numbers are one more than those of `code`."""
        script = Path(f"target{next(numbers)}.py").resolve()
        script.write_text(f"{PRELUDE}{textwrap.dedent(code)}\nready()\n")
        return cls(*prefix, python, script, *arguments, **options)

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.push(self)
            self.await_ready()
            stack.pop_all()
        return self

    def await_ready(self):
        def is_ready():
            has_ended = self.child.poll() is not None
            ready = len(re.findall(rf"(?m)^{self.word}.*\n", self.text())) > self.steps
            assert ready or not has_ended, f"it ended with {self.child.returncode}: {self.text('stderr')}"
            return ready
        wait_until(is_ready)

    def step(self):
        """Lets it go on, and waits until it is ready again."""
        self.send()
        self.steps += 1
        self.await_ready()

    def snapshot(self, *flags, **options):
        return snapshot(self.pid, *flags, **options)
