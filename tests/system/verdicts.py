"""Checks the verdict on the programs in tests/programs/hunts and tests/programs/clean, with the default options.

MEMTRACK_ROUNDS=20 runs each clean program that often, and MEMTRACK_LOAD=4 keeps that many processes spinning meanwhile.
"""

import contextlib
import fnmatch
import importlib.util
import os
import sys
from dataclasses import dataclass

import pytest
from harness import MEMTRACK, MIB, SOURCE, Process, line_of, output_of, program, run

PROGRAMS = SOURCE / "tests/programs"
SLOWEST_SECONDS = 300
ROUNDS = range(int(os.environ.get("MEMTRACK_ROUNDS", 1)))


@dataclass(frozen=True)
class Hunt:
    """What the first finding must be. A program's header gives the same in words."""

    command: str  # a file in tests/programs/hunts, and its arguments
    kind: str
    least_mib: float
    most_mib: float
    what: str = ""  # a part of what the blocks are said to be
    module: str = ""  # how the name of the module begins
    holder: str = ""  # a glob for its path
    advice: str = ""  # a part of the first sentence
    has_line: bool = True
    status: int = 0

    def __str__(self):
        return self.command.replace(" ", "-")


def command_for(source, python):
    if source.endswith(".c"):
        return [program(source.removesuffix(".c"))]
    for package in ("numpy", "torch"):
        is_missing = python == sys.executable and not importlib.util.find_spec(package)
        if is_missing and f"import {package}" in (PROGRAMS / source).read_text():
            pytest.skip(f"{package} is missing: apt-get install python3-{package}")
    return [python, PROGRAMS / source]


def assert_names_line(finding, source, marker="allocates"):
    number = line_of(source, marker)
    assert (os.path.basename(finding["file"] or ""), finding["line"]) == (os.path.basename(source), number)
    assert finding["source"] == (PROGRAMS / source).read_text().splitlines()[number - 1].strip()


def record_hunt(recorder, command, python=sys.executable, status=0):
    name, *arguments = command.split()
    return recorder(*command_for(f"hunts/{name}", python), *arguments, status=status, compare=False,
                    timeout=SLOWEST_SECONDS)


def assert_found(recorder, hunt, python=sys.executable):
    recording = record_hunt(recorder, hunt.command, python, hunt.status)
    screen = output_of(MEMTRACK, "leaks", recording.path)
    print(screen)
    findings = recording.report("leaks")["findings"]
    assert findings
    first = findings[0]
    assert first["kind"] == hunt.kind
    assert hunt.least_mib <= first["bytes"] / MIB <= hunt.most_mib
    assert hunt.what.lower() in (first["what"] or "").lower()
    assert (first["module"] or "").startswith(hunt.module)
    assert first["advice"]
    if hunt.holder:
        assert fnmatch.fnmatchcase(first["holder"] or "", hunt.holder)
        assert first["holder"] in " ".join(screen.split())
    assert hunt.advice in first["advice"][0] and hunt.advice in recording.result.stderr
    if hunt.has_line:
        assert_names_line(first, f"hunts/{hunt.command.split()[0]}")
        place = f"{os.path.basename(first['file'])}:{first['line']}"
        assert place in screen and place in recording.result.stderr
    if hunt.kind == "growing":
        assert first["bytes_per_second"] > 0
        assert run(MEMTRACK, "leaks", recording.path, "--fail-on-growth=1M/min").returncode == 1
    if hunt.kind == "lost":
        assert run(MEMTRACK, "leaks", recording.path, "--fail-on-leak").returncode == 1


def assert_clean(recorder, name, python=sys.executable):
    with contextlib.ExitStack() as load:
        for _ in range(int(os.environ.get("MEMTRACK_LOAD", 0))):
            load.enter_context(Process("sh", "-c", "while :; do :; done"))
        recording = recorder(*command_for(f"clean/{name}", python), compare=False, timeout=SLOWEST_SECONDS)
    gates = run(MEMTRACK, "leaks", recording.path, "--fail-on-leak", "--fail-on-growth=0")
    assert recording.report("leaks")["findings"] == [], gates.stdout
    assert (gates.returncode, gates.stderr) == (0, "")


def each_clean_program(names):
    return pytest.mark.parametrize("name", [name for name in names for _ in ROUNDS])
