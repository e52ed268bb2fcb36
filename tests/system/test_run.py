"""memtrackd run as a command: its files, its streams and its exit status."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import LEAKS, MEMTRACK, MEMTRACKD, TRACER, Process, Recording, line_of, output_of, program, run

pytestmark = pytest.mark.unprivileged

LEAK = program("leak")
OWN_FAILURE, CANNOT_RUN, NOT_FOUND = 125, 126, 127


def memtrackd_run(*arguments, **options):
    return run(MEMTRACKD, "run", *arguments, **options)


def assert_refused(result, status, cause):
    """The command did not run, and one line says why."""
    assert (result.returncode, result.stdout) == (status, "")
    assert len(result.stderr.splitlines()) == 1
    assert result.stderr.startswith("memtrackd: ") and cause in result.stderr


@pytest.mark.parametrize("status", [0, 1, 125, 255])
def test_it_exits_as_the_command_did(record_once, status):
    assert record_once(LEAK, status, status=status).summary()["exit_code"] == status


def test_the_default_file_and_the_summary():
    result = memtrackd_run(LEAK)
    (path,) = Path().iterdir()
    assert path.name == f"memtrack.leak.{Recording(path).summary()['pid']}.db"
    assert result.stdout == "leaked\n"
    assert f"recorded {LEAKS} allocations" in result.stderr and path.name in result.stderr
    assert "leak.c" in output_of(MEMTRACK, "leaks")


def test_the_last_lines_give_the_end_the_peak_and_the_top_finding(record_once):
    recording = record_once(LEAK, 3, status=3)
    finding = recording.report("leaks")["findings"][0]
    lines = recording.result.stderr.splitlines()
    assert all(line.startswith("memtrackd: ") for line in lines)
    _, end, peak, headline, place, advice, _ = lines
    assert "exited with status 3" in end and "resident memory peaked at" in peak
    assert finding["summary"] in headline and finding["advice"][0] in advice
    assert f"leak.c:{finding['line']}" in place and (finding["source"] or "") in place


def test_with_no_finding_they_give_the_verdict_and_the_line_that_held_the_peak(record_once):
    recording = record_once("sh", "-c", f"{program('spikes')} spike=6; true")
    *_, peak, verdict, _ = recording.result.stderr.splitlines()
    assert re.search(r"peaked at \d+\.\d MiB in pid .* with [56]\.\d MiB from ", peak)
    assert peak.endswith(f"spikes.c:{line_of('spikes.c', 'spike')}")
    assert verdict == f"memtrackd: {recording.report('leaks')['verdict']}"


@pytest.mark.parametrize("path", ["run.db", "Ann's run.db", "-run.db"])
@pytest.mark.parametrize("flags", [[], ["--sample=1M"]])
def test_the_commands_that_they_suggest_work(path, flags):
    commands = memtrackd_run(f"--output={path}", *flags, LEAK).stderr.splitlines()[-1].split(": ", 2)[2].split(", or ")
    assert [shlex.split(command)[1] for command in commands] == ["leaks", "peak"]
    for command in commands:
        output_of(MEMTRACK, *shlex.split(command)[1:])


def test_a_warning_of_many_processes_is_said_once(record_once):
    recording = record_once("sh", "-c", f"for n in 1 2 3 4; do {program('past_limits')} names; done", compare=False)
    assert recording.value("SELECT count(DISTINCT pid) FROM warnings") == 4
    warnings = re.findall("warning: (.*)", recording.result.stderr)
    assert warnings and all(warning.startswith("each of 4 processes") for warning in warnings)


def test_quiet_prints_nothing(record_once):
    assert record_once(LEAK, flags=["--quiet"]).result.stderr == ""


def test_options_after_the_command_are_its_own():
    assert memtrackd_run("-o", "run.db", "echo", "--force", "-o", "", "a b").stdout == "--force -o  a b\n"


def test_the_standard_streams_are_the_commands(record):
    result = record("sh", "-c", "cat; echo error >&2", input="input\n", flags=["--quiet"]).result
    assert (result.stdout, result.stderr) == ("input\n", "error\n")


@pytest.mark.parametrize("redirection", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_stays_closed(record, redirection):
    probe = "for n in 0 1 2; do [ -e /proc/self/fd/$n ] || closed=$closed$n; done; echo $closed >closed"
    output_of("sh", "-c", f'exec "$@" {redirection}', "sh", "sh", "-c", probe)
    untraced = Path("closed").read_text()
    Path("closed").unlink()
    output_of("sh", "-c", f'exec "$@" {redirection}', "sh", *record.prefix(), "sh", "-c", probe)
    assert Path("closed").read_text() == untraced
    Recording(record.path).assert_complete()


def test_it_leaves_nothing_but_the_recording(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    with Process(MEMTRACKD, "run", "-o", "run.db", program("signal_log"), env={"TMPDIR": temporary}) as process:
        process.expect("waiting")
        assert os.listdir(temporary)
        assert process.finish().returncode == 0
    assert (os.listdir(), os.listdir(temporary)) == (["run.db"], [])
    with closing(sqlite3.connect("run.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_recording_is_readable_in_a_read_only_folder(record_once, tmp_path):
    recording = record_once(LEAK)
    recording.path.chmod(0o444)
    tmp_path.chmod(0o555)
    try:
        assert recording.value("SELECT count(*) FROM allocations") == LEAKS
    finally:
        tmp_path.chmod(0o755)


def test_a_temporary_folder_too_long_for_a_socket(record_once, tmp_path):
    folder = tmp_path / ("x" * 120)
    folder.mkdir()
    assert record_once(LEAK, env={"TMPDIR": folder}).summary()["allocs"] == LEAKS


def test_a_tracer_in_a_folder_with_a_space(record_once):
    Path("my tools").mkdir()
    library = shutil.copy(TRACER, "my tools")
    assert record_once(LEAK, env={"MEMTRACK_LIBRARY": library}).summary()["allocs"] == LEAKS


def test_only_force_replaces_a_file():
    Path("run.db").write_text("precious")
    assert_refused(memtrackd_run("-o", "run.db", LEAK), OWN_FAILURE, "--force")
    assert Path("run.db").read_text() == "precious"
    for status in (3, 4):
        assert memtrackd_run("-o", "run.db", "--force", LEAK, status).returncode == status
        assert Recording("run.db").summary()["exit_code"] == status


def test_force_spares_a_recording_in_progress(record_once):
    with record_once.start(program("signal_log")) as process:
        process.expect("waiting")
        assert_refused(memtrackd_run("-o", record_once.path, "--force", LEAK), OWN_FAILURE, record_once.path.name)
        assert process.finish().returncode == 0
    assert Recording(record_once.path).summary()["allocs"] == 2 * LEAKS


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "force"])
@pytest.mark.parametrize("path", ["missing/run.db", "file/run.db", "folder"])
def test_a_path_that_cannot_be_written(path, force):
    Path("file").touch()
    Path("folder").mkdir()
    assert_refused(memtrackd_run("-o", path, *force, LEAK), OWN_FAILURE, path)
    assert sorted(os.listdir()) == ["file", "folder"]


def test_no_room_for_even_an_empty_recording():
    result = run("prlimit", "--fsize=4096", MEMTRACKD, "run", "-o", "run.db", LEAK)
    assert_refused(result, OWN_FAILURE, "run.db")
    assert os.listdir() == []


@pytest.mark.parametrize("command, status", [
    ("no-such-command", NOT_FOUND),
    ("./missing", NOT_FOUND),
    ("./orphan-script", NOT_FOUND),
    ("./not-executable", CANNOT_RUN),
    ("./folder", CANNOT_RUN),
])
def test_a_command_that_cannot_start_leaves_no_file(command, status):
    Path("not-executable").touch()
    Path("folder").mkdir()
    Path("orphan-script").write_text("#!/no/such/interpreter\n")
    Path("orphan-script").chmod(0o755)
    assert_refused(memtrackd_run("-o", "run.db", command), status, command)
    assert not list(Path().glob("run.db*"))


@pytest.mark.parametrize("arguments, cause", [
    ([], "memtrackd run"),
    (["walk"], "walk"),
    (["run"], "no command"),
    (["run", "--forse", "true"], "--forse"),
    (["run", "-o"], "needs a value"),
    (["run", "-o", "", "true"], "empty"),
    (["run", "--transport=pigeon", "true"], "pigeon"),
])
def test_a_wrong_call_gets_one_line(arguments, cause):
    assert_refused(run(MEMTRACKD, *arguments), OWN_FAILURE, cause)


def test_a_missing_tracer_gets_one_line():
    assert_refused(memtrackd_run(LEAK, env={"MEMTRACK_LIBRARY": "missing.so"}), OWN_FAILURE, "missing.so")


def test_help_and_version():
    assert output_of(MEMTRACKD, "--version").split()[1] == output_of(MEMTRACK, "--version").split()[1]
    assert "Examples:" in output_of(MEMTRACKD, "--help")
    assert "--force" in output_of(MEMTRACKD, "run", "--help")
