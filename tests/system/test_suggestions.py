"""Every command that memtrack suggests works on that recording, and so does each that those suggest in turn."""

import functools
import os
import re
import shlex
import signal
import sys

import pytest
from attaching import Attachment
from harness import MEMTRACK, Process, Recorder, Recording, output_of, run, wait_until

pytestmark = pytest.mark.slow

REPORTS = ["summary", "leaks", "growth", "peak", "hotspots", "rss", "modules", "errors"]
STARTS = [*([report] for report in REPORTS), ["leaks", "--why"], ["leaks", "--by", "site"],
          ["leaks", "--by", "process"], *([report, "--heap", "malloc"] for report in ("summary", "leaks")),
          *([report, "--module", "python*"] for report in ("summary", "leaks")),
          ["leaks", "--from", "100ms"], ["hotspots", "--from", "1ms"]]
AWKWARD_FOLDER = "it's $HERE"

# It leaks for a second, says so, and goes on more slowly until its input ends.
SERVICE = """
import select, sys
kept = []
print("ready", flush=True)
if "wait" in sys.argv:
    sys.stdin.readline()
for step in range(200):
    kept.append(bytearray(200_000))
    select.select([], [], [], 0.005)
import decimal
print("grown", flush=True)
while not select.select([sys.stdin], [], [], 0.02)[0]:
    kept.append(bytearray(50_000))
"""
COMMAND = [sys.executable, "-c", SERVICE]


@functools.cache
def options_of(command):
    """Whether each takes a value."""
    return {name: bool(value) for name, value in
            re.findall(r"(?m)^  (--[\w-]+)( [A-Z]+)?", output_of(MEMTRACK, command, "--help"))}


def find_commands(text):
    """A command ends with its line, or where the next begins. In the middle of a sentence it is in quotes."""
    pattern = r"'memtrack ([a-z]+ [^']*)'|(?:: |see |, or |^ +)memtrack ([a-z]+ .*?)(?=, or memtrack |$)"
    return [shlex.split(quoted or plain) for quoted, plain in re.findall(pattern, text, re.MULTILINE)]


def find_hints(text, arguments):
    """A sentence such as "--all lists them" suggests the same command with that option."""
    prose = re.sub(r"memtrackd? .*", "", text.partition("\n")[2])
    options = options_of(arguments[0])
    return [[*arguments, name, *([value] if options[name] else [])]
            for name, value in re.findall(r"(--[\w-]+)(?= ?(\w*))", prose) if name in options and name not in arguments]


def shape_of(arguments):
    """Commands that differ only in a time or a name lead to the same suggestions."""
    words = zip(arguments, [*arguments[1:], ""])
    return arguments[0], frozenset((word, value if word == "--by" else "") for word, value in words if word[:2] == "--")


def is_asking_why(arguments, origin):
    return "--why" in arguments and origin != "the test" and "--why" not in origin


def assert_suggestions_work(path, last_lines=""):
    pending = [([start[0], str(path), *start[1:]], "the test") for start in STARTS]
    pending += [(command, "the last lines") for command in find_commands(last_lines)]
    seen = set()
    failures = []
    suggested = 0
    while pending:
        arguments, origin = pending.pop(0)
        if shape_of(arguments) in seen and origin != "the last lines":
            continue
        seen.add(shape_of(arguments))
        result = run(MEMTRACK, *arguments)
        if result.returncode != 0:
            failures.append(f"{origin} suggests {shlex.join(arguments)}: {result.stderr}")
            continue
        if "cannot be scanned" in result.stdout or is_asking_why(arguments, origin) and "held by" not in result.stdout:
            failures.append(f"{origin} suggests {shlex.join(arguments)}, which has no answer")
        commands = find_commands(result.stdout)
        suggested += len(commands)
        failures += [f"{shlex.join(arguments)} suggests {command}, without the recording"
                     for command in commands if str(path) not in command]
        pending += [(command, shlex.join(arguments)) for command in commands if str(path) in command]
        if origin == "the test":
            pending += [(hint, shlex.join(arguments)) for hint in find_hints(result.stdout, arguments)]
    assert not failures, "\n".join(dict.fromkeys(failures))
    assert suggested > len(STARTS)


@pytest.fixture
def recorder(tmp_path):
    """Its files have a path that a shell needs quoted."""
    (tmp_path / AWKWARD_FOLDER).mkdir()
    return Recorder(tmp_path / AWKWARD_FOLDER)


def await_growth(service, path):
    service.expect("grown")
    wait_until(lambda: Recording(path).value("SELECT total(live_bytes) FROM heaps") > 30e6)


@pytest.mark.parametrize("flags", [[], ["--sample=64K"]], ids=["whole", "sampled"])
def test_on_a_finished_recording(recorder, flags):
    recording = recorder(*COMMAND, flags=flags, compare=False)
    assert find_commands(recording.result.stderr)
    assert_suggestions_work(recording.path, recording.result.stderr)


@pytest.mark.parametrize("flags", [[], ["--sample=64K"], ["--transport=stream"]], ids=["whole", "sampled", "stream"])
def test_on_a_live_recording(recorder, flags):
    with recorder.start(*COMMAND, flags=flags) as service:
        await_growth(service, recorder.path)
        assert_suggestions_work(recorder.path)
        assert service.finish().returncode == 0


def test_after_the_program_was_killed(recorder):
    with recorder.start(*COMMAND) as service:
        await_growth(service, recorder.path)
        os.kill(Recording(recorder.path).value("SELECT max(pid) FROM processes"), signal.SIGKILL)
        last_lines = service.wait().stderr
    assert_suggestions_work(recorder.path, last_lines)


@pytest.mark.tuned
@pytest.mark.ptrace
def test_after_a_detach(recorder):
    with Process(*COMMAND, "wait") as service:
        service.expect("ready")
        with Attachment(service.pid, path=recorder.folder / "attach.db") as attachment:
            service.send()
            service.expect("grown")
            recording = attachment.interrupt()
    assert_suggestions_work(recording.path, recording.result.stderr)


def test_on_a_merged_recording(recorder):
    commands = [COMMAND, *[[sys.executable, "-c", "print()"]] * 2]
    paths = [recorder(*command, compare=False, env={"RANK": rank}).path for rank, command in enumerate(commands)]
    merged = recorder.folder / "job.db"
    assert_suggestions_work(merged, output_of(MEMTRACK, "merge", "-o", merged, *paths))


def test_a_suggestion_keeps_the_suppressions_and_replaces_its_own_filter(record_once, tmp_path):
    recording = record_once(*COMMAND, compare=False)
    (tmp_path / "accepted.supp").write_text("leak:nothing\n")
    commands = find_commands(output_of(MEMTRACK, "leaks", recording.path, "--suppressions", "accepted.supp"))
    assert {"accepted.supp" in command for command in commands if command[0] == "leaks"} == {True}
    commands = find_commands(output_of(MEMTRACK, "hotspots", recording.path, "--by", "module", "--module", "*"))
    assert max(command.count("--module") for command in commands) == 1
