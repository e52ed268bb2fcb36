"""Secrets in command lines are not stored, and a recording is its owner's alone. secrets_test.c has the rules."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from attaching import WRONG_CALL, Puppet, Server, assert_one_line, record_orders
from harness import MEMTRACK, MEMTRACKD, Recording, output_of, plugin, program, run

SECRET = "hunter2"
ARGUMENTS = [f"--password={SECRET} {SECRET}", "--api-key", f"{SECRET} {SECRET}", "--max-tokens", "512",
             f"postgres://me:{SECRET}@db/jobs"]
HIDDEN = "--password=*** --api-key *** --max-tokens 512 postgres://me:***@db/jobs"
RECORD = [MEMTRACKD, "run", "-o"]
NOBODY = 65534


def modes(pattern):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path().glob(pattern)}


def assert_stored_nowhere(recording):
    assert SECRET.encode() not in recording.path.read_bytes()
    assert SECRET not in recording.result.stderr


def test_the_program_gets_its_secrets_and_the_recording_does_not(record):
    script = f'HF_TOKEN={SECRET} /bin/echo "$@"; (:); exec /bin/true "$@"'
    recording = record("sh", "-c", script, "sh", *ARGUMENTS)
    assert recording.result.stdout == " ".join(ARGUMENTS) + "\n"
    assert {row["command"] for row in recording.rows("summary")} == {
        f"sh -c {script.replace(SECRET, '***')} sh {HIDDEN}", f"/bin/echo {HIDDEN}", f"/bin/true {HIDDEN}"}
    assert_stored_nowhere(recording)


def test_a_program_that_cannot_be_traced_is_named_without_its_secrets(record_once):
    recording = record_once(program("launcher"), "spawn", program("leak_static"), *ARGUMENTS, complete=False)
    assert recording.warnings("leak_static")
    assert_stored_nowhere(recording)


@pytest.mark.tuned
@pytest.mark.ptrace
def test_attach_hides_them_too():
    with Puppet("sh", "-c", "echo done; while read order; do echo done; done", "sh", *ARGUMENTS) as puppet:
        recording = record_orders(puppet, "go")
    assert recording.summary()["command"].endswith(HIDDEN)
    assert_stored_nowhere(recording)
    assert modes("attach.db") == {"attach.db": 0o600}


def test_a_recording_and_its_log_are_private_whatever_the_umask():
    with Server(umask=0) as server:
        output_of(*server.prefix(), "true")
        assert modes("all.db*") == {"all.db": 0o600, "all.db-wal": 0o600, "all.db-shm": 0o600}
        server.stop()
    output_of(MEMTRACK, "merge", "-o", "merged.db", "all.db", umask=0)
    assert modes("*.db") == {"all.db": 0o600, "merged.db": 0o600}


@pytest.mark.parametrize("mode", [0o600, 0o644], ids=oct)
def test_force_makes_a_private_file(mode):
    for name in ("run.db", "merged.db"):
        Path(name).touch()
        os.chmod(name, mode)
    output_of(*RECORD, "run.db", "--force", "true", umask=0)
    output_of(MEMTRACK, "merge", "--force", "-o", "merged.db", "run.db", umask=0)
    assert modes("*.db") == {"run.db": 0o600, "merged.db": 0o600}


def test_a_recording_that_is_moved_to_a_network_disk_is_private(tmp_path):
    os.mkdir("remote.nfs")
    network = {"LD_PRELOAD": plugin("network_disk"), "NETWORK_DISK": "remote.nfs", "TMPDIR": tmp_path}
    assert output_of(*RECORD, "remote.nfs/run.db", "readlink", "remote.nfs/run.db", env=network, umask=0)
    assert modes("remote.nfs/*") == {"run.db": 0o600}


def test_serve_keeps_the_mode_that_its_file_was_given():
    with Server() as server:
        server.stop()
    os.chmod("all.db", 0o640)
    with Server() as server:
        output_of(*server.prefix(), "true")
        assert set(modes("all.db*").values()) == {0o640}
        server.stop()


def test_an_export_is_an_ordinary_file_but_no_more_open_than_the_one_it_replaces(record_once):
    export = [MEMTRACK, "export", record_once(program("leak")).path, "--format=folded", "--force", "-o"]
    Path("private.txt").touch(0o600)
    for name in ("new.txt", "private.txt"):
        output_of(*export, name, umask=0o022)
    assert modes("*.txt") == {"new.txt": 0o644, "private.txt": 0o600}


@pytest.mark.root
def test_another_user_is_told_how_to_get_a_recording(public):
    recording = Recording(public / "run.db")
    output_of(*RECORD, recording.path, "true")
    summary = [public / "memtrack", "summary", recording.path]
    assert_one_line(run(*summary, user=NOBODY), WRONG_CALL, "private to the user who made it.*chown")
    shutil.chown(recording.path, NOBODY)
    output_of(*summary, user=NOBODY)
