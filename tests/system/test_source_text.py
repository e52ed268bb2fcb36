"""A recording holds the text of the lines that findings name, and no other. source_text_test.c has the encodings."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from attaching import AS_NOBODY, Attachment, Server, joining
from harness import MEMTRACK, TRACER, Process, Recording, output_of, run, tool, wait_until

PYTHON = "/usr/bin/python3"
python_frames = pytest.mark.tuned

# A lost block is a finding at once, however short the run. Its address is kept in no integer.
LOSE = "ctypes.CDLL(None).malloc(8 << 20) and None"
LOSER = f"import ctypes\nunrelated = 'kept to itself'\nfor turn in range(3):\n\t{LOSE}  # password=hunter2\n"
TEXT = f"{LOSE}  # password=***"
WAIT = "import sys\nprint('waiting', flush=True)\nsys.stdin.read(1)\n"
FORK = "import os\nif os.fork():\n    os.wait()\n    os._exit(0)\n"
C_LOSER = """\
#include <stdlib.h>
void *volatile block;
int main(void)
{
    for (int turn = 0; turn < 4; turn++)
        block = malloc(1 << 20);
    block = NULL;
}
"""


def first_finding(recording):
    return recording.report("leaks")["findings"][0]


def stored(recording):
    return recording.table("SELECT file, line, text FROM source_lines")


def run_as(name):
    """A program that loses memory in code that claims to come from the file `name`."""
    return f"exec(compile({LOSER!r}, {str(name)!r}, 'exec'))"


@python_frames
def test_only_the_named_line_is_stored_and_it_outlives_its_file(record, tmp_path):
    script = tmp_path / "job.py"
    script.write_bytes(b"\xef\xbb\xbf" + LOSER.replace("\n", "\r\n").encode())
    recording = record(PYTHON, script, compare=False)
    script.unlink()
    assert stored(recording) == [(str(script), 4, TEXT)]
    assert first_finding(recording)["source"] == TEXT
    assert TEXT in output_of(MEMTRACK, "leaks", recording.path)
    assert b"hunter2" not in recording.path.read_bytes() and b"kept to itself" not in recording.path.read_bytes()
    output_of(MEMTRACK, "merge", "-o", "merged.db", recording.path)
    assert first_finding(Recording("merged.db"))["source"] == TEXT


@python_frames
def test_a_shared_daemon_has_the_text_as_soon_as_run_returns(tmp_path):
    (tmp_path / "job.py").write_text(LOSER)
    with Server() as server:
        output_of(*server.prefix(), PYTHON, "job.py")
        assert stored(server.recording) == [(str(tmp_path / "job.py"), 4, TEXT)]


@python_frames
def test_the_text_of_a_command(record_once):
    with record_once.start(PYTHON, "-X", "utf8", "-uc", LOSER + WAIT, "argument") as process:
        process.expect("waiting")
        wait_until(lambda: Recording(record_once.path).count_of_size("allocations", 8 << 20))
        process.finish()
    assert first_finding(Recording(record_once.path))["source"] == TEXT


@python_frames
def test_a_relative_path_is_the_processs_own(record_once, tmp_path):
    (tmp_path / "job.py").write_text("wrong\n" * 9)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/job.py").write_text(LOSER)
    recording = record_once("env", "-C", "work", PYTHON, "-c", run_as("job.py"), compare=False)
    assert ("job.py", 4, TEXT) in stored(recording)


@python_frames
@pytest.mark.parametrize("then", ["", FORK], ids=["alone", "fork"])
def test_a_file_that_was_edited_during_the_run_gives_no_text(record_once, tmp_path, then):
    script = tmp_path / "job.py"
    script.write_text(WAIT + then + LOSER)
    with record_once.start(PYTHON, script) as process:
        process.expect("waiting")
        before = script.stat()
        script.write_text("wrong\n" * 20)
        os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
        process.finish()
    finding = first_finding(Recording(record_once.path))
    assert (finding["file"], finding["source"]) == (str(script), None)


@python_frames
def test_a_live_recording_has_the_text_and_keeps_it_through_an_edit_and_a_kill(record_once, tmp_path):
    script = tmp_path / "job.py"
    line = "kept.append(bytearray(100000))"
    script.write_text(f"import os, time\nkept = []\nprint(os.getpid(), flush=True)\nwhile True:\n    {line}\n"
                      "    time.sleep(0.01)\n")
    with record_once.start(PYTHON, script) as process:
        pid = int(process.expect(r"\d+\n")[0])
        recording = Recording(record_once.path)
        wait_until(lambda: stored(recording))
        script.write_text("wrong\n" * 20)
        os.kill(pid, signal.SIGKILL)
        process.wait()
    assert stored(recording) == [(str(script), 5, line)]


@python_frames
@pytest.mark.ptrace
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_attach_knows_when_the_process_began(tmp_path, is_edited):
    script = tmp_path / "job.py"
    script.write_text("import time\ntime.sleep(0.05)\n" + WAIT + LOSER)
    with Process(PYTHON, script) as target:
        target.expect("waiting")
        if is_edited:
            script.write_text("wrong\n" * 20)
        with Attachment(target.pid) as attachment:
            target.finish()
            recording = attachment.ended()
    assert first_finding(recording)["source"] == (None if is_edited else TEXT)


@python_frames
@pytest.mark.parametrize("kind", ["pipe", "folder", "missing"])
def test_what_is_no_regular_file_is_not_read(record_once, tmp_path, kind):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "folder").mkdir()
    finding = first_finding(record_once(PYTHON, "-c", run_as(tmp_path / kind), compare=False))
    assert (finding["file"], finding["source"]) == (str(tmp_path / kind), None)


@python_frames
@pytest.mark.root
@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_a_root_daemon_reads_only_what_the_process_may(public, mode):
    (public / "notes").write_text("one\ntwo\nthree\nfour\n")
    os.chmod(public / "notes", mode)
    with Server("--allow-users", socket=public / "socket") as server:
        env = {**joining(server), "LD_PRELOAD": public / TRACER.name}
        output_of(PYTHON, "-c", run_as(public / "notes"), env=env, cwd=public, **AS_NOBODY)
        finding = first_finding(server.stop())
    assert (finding["file"], finding["source"]) == (str(public / "notes"), "four" if mode == 0o644 else None)


@python_frames
def test_a_container_has_files_of_its_own(record_once, tmp_path):
    if not shutil.which("unshare") or run("unshare", "-m", "true").returncode != 0:
        pytest.skip("not applicable: a mount namespace cannot be made here")
    for name, text in (("inside", LOSER), ("outside", "wrong\n" * 9)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.py").write_text(text)
    recording = record_once("unshare", "-m", "sh", "-c", f"mount --bind inside outside && exec {PYTHON} outside/job.py",
                            compare=False)
    assert (str(tmp_path / "outside/job.py"), 4, TEXT) in stored(recording)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_line_of_c_unless_it_is_newer_than_its_program(record_once, is_edited):
    source = Path("job.c")
    source.write_text(C_LOSER)
    output_of(tool("gcc", "gcc"), "-g", "-o", "job", source)
    if is_edited:
        source.write_text("\n" + C_LOSER)
        os.utime(source, (0, Path("job").stat().st_mtime + 1))
    finding = first_finding(record_once("./job", compare=False))
    assert (finding["line"], finding["source"]) == (6, None if is_edited else "block = malloc(1 << 20);")
