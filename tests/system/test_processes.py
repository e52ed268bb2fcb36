"""fork and exec are followed into the one recording, and what cannot be followed is named."""

import os
import platform
import shutil
import signal
from pathlib import Path

import pytest
from attaching import PUPPET_STATUS, build
from harness import LEAKS, TRACER, Recording, program, run, wait_until

pytestmark = pytest.mark.unprivileged

LAUNCHER = program("launcher")
LEAK = program("leak")
ALL_LEAKED = (LEAKS, LEAKS)


def images(recording, *columns):
    return recording.table(f"SELECT {', '.join(columns)} FROM processes ORDER BY id")


def assert_named_as_untraced(recording, path, reason):
    pattern = f"{Path(path).name} was not traced: .*{reason}"
    assert recording.warnings(pattern), recording.warnings()
    assert f"{Path(path).name} was not traced" in recording.result.stderr


def test_fork_while_threads_allocate(record):
    recording = record(program("fork_under_load"))
    parent, *children = sorted(recording.rows("summary"), key=lambda row: row["process_id"])
    assert [(row["parent_pid"], row["origin"], row["exit_code"]) for row in children] == [
        (parent["pid"], "fork", 7)] * 20
    assert recording.counts("fork_under_load.c", "parent") == ALL_LEAKED, "inherited blocks stay the parent's"
    assert recording.counts("fork_under_load.c", "churn") == (3 * 20 * 20000, 0)
    assert [(site["pid"], site["live_blocks"]) for site in recording.sites("fork_under_load.c", "child")] == [
        (row["pid"], 2 * LEAKS) for row in children]


@pytest.mark.parametrize("how", ["_Fork", "clone"])
def test_a_fork_that_runs_no_handlers(record, how):
    recording = record(program("bare_fork"), how)
    (parent,), (child,) = images(recording, "pid")
    sites = [recording.site("bare_fork.c", marker) for marker in ("before", "child", "after")]
    assert [(site["pid"], site["live_blocks"]) for site in sites] == [(parent, 1), (child, LEAKS), (parent, LEAKS)]


def test_exec_starts_an_image_of_its_own(record):
    recording = record(LAUNCHER, "exec", LEAK, 4, status=4)
    assert images(recording, "command", "ending", "exit_code") == [
        (f"{LAUNCHER} exec {LEAK} 4", "exec", None), (f"{LEAK} 4", "exit", 4)]
    before, after = recording.site("launcher.c", "before"), recording.site("leak.c", "leak")
    assert before["pid"] == after["pid"]
    assert [(site["process_id"], site["live_blocks"]) for site in (before, after)] == [(1, LEAKS), (2, LEAKS)]


def test_recording_goes_on_after_a_failed_exec(record):
    recording = record(LAUNCHER, "exec", "./missing", status=27)
    assert images(recording, "ending", "exit_code") == [("exit", 27)]
    assert recording.counts("launcher.c", "after") == ALL_LEAKED
    assert recording.warnings() == []


@pytest.mark.parametrize("how", ["fork", "vfork", "spawn", "system"])
def test_a_child_is_recorded_apart(record, how):
    recording = record(LAUNCHER, how, *([f"'{LEAK}' 4"] if how == "system" else [str(LEAK), "4"]), status=4)
    sites = [recording.site("launcher.c", "before"), recording.site("launcher.c", "after"),
             recording.site("leak.c", "leak")]
    assert [(site["allocs"], site["live_blocks"]) for site in sites] == [ALL_LEAKED] * 3
    assert sites[0]["process_id"] == sites[1]["process_id"] == 1
    assert sites[2]["pid"] != sites[0]["pid"]
    assert (f"{LEAK} 4", 4) in images(recording, "command", "exit_code")
    assert recording.warnings() == []
    if how == "vfork":
        assert recording.site("launcher.c", "vfork")["process_id"] == 1


@pytest.mark.parametrize("how, status", [("spawn", 27), pytest.param("old-spawn", 4, marks=pytest.mark.tuned)])
def test_a_file_with_no_interpreter_line_is_spawned_as_it_is_untraced(record_once, how, status):
    Path("script").write_text("exit 4\n")
    Path("script").chmod(0o755)
    record_once(LAUNCHER, how, "./script", status=status)


@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_no_children(record, how):
    recording = record(LAUNCHER, how, LEAK, flags=["--no-children"])
    assert recording.summary()["live_blocks"] == 2 * LEAKS
    assert recording.warnings() == []


def test_no_children_still_follows_exec(record):
    assert record(LAUNCHER, "exec", LEAK, flags=["--no-children"]).counts("leak.c", "leak") == ALL_LEAKED


def test_run_returns_while_a_child_is_still_recorded(record):
    with record.start(program("surviving_child")) as process:
        result = process.wait()
        recording = Recording(record.path)
        _, (child,) = images(recording, "pid")
        assert result.returncode == 3
        assert f"still recording pid {child}" in result.stderr
        assert not recording.is_finished()
        process.send()
        wait_until(recording.is_finished)
    site = recording.site("surviving_child.c", "leak")
    assert (site["pid"], site["live_blocks"]) == (child, LEAKS)
    recording.assert_complete()


def test_the_program_closes_and_reuses_every_descriptor(record):
    command = (program("reused_descriptors"), "data")
    lowest = run(*command).stdout
    untraced = Path("data").read_bytes()
    recording = record(*command, compare=False)
    assert (recording.result.stdout, Path("data").read_bytes()) == (lowest, untraced)
    for marker, counts in {"before": ALL_LEAKED, "closed": (100000, 0), "reused": (100000, 0)}.items():
        assert recording.counts("reused_descriptors.c", marker) == counts
    assert [site["live_blocks"] for site in recording.sites("reused_descriptors.c", "after")] == [LEAKS, LEAKS]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=lambda number: number.name)
def test_death_by_a_signal_just_after_leaking(record, transport, number):
    recording = record(program("sudden_death"), int(number), status=128 + number, complete=transport == "shared")
    assert images(recording, "exit_code", "signal") == [(None, number)]
    if transport == "shared":
        assert recording.counts("sudden_death.c", "leak") == ALL_LEAKED
    else:
        assert not recording.is_complete()
        assert recording.warnings("tail of the stream")


def test_a_static_command_is_named(record):
    recording = record(program("leak_static"), 4, status=4, complete=False)
    assert_named_as_untraced(recording, "leak_static", "statically")
    assert not recording.is_complete()


@pytest.mark.parametrize("how", ["exec", "fork", "vfork", "spawn"])
def test_a_static_child_is_named(record, how):
    recording = record(LAUNCHER, how, program("leak_static"), complete=False)
    assert_named_as_untraced(recording, "leak_static", "statically")
    assert recording.counts("launcher.c", "before") == ALL_LEAKED


@pytest.mark.parametrize("how", ["exec-clean", "fork-clean", "spawn-clean", "execveat-clean", "fexecve-clean",
                                 "syscall-execveat-clean"])
def test_a_child_with_a_cleared_environment_is_named(record, how):
    assert_named_as_untraced(record(LAUNCHER, how, LEAK, complete=False), LEAK, "environment")


@pytest.mark.parametrize("launcher", [[], [LAUNCHER, "spawn"]], ids=["command", "child"])
def test_a_setuid_program_is_named(record, launcher):
    command = [shutil.which("mount"), "--version"]
    if os.getuid() == 0:
        command = [shutil.copy(LEAK, "./privileged")]
        shutil.chown("privileged", "nobody")
        os.chmod("privileged", 0o4755)
    if not command[0] or not os.stat(command[0]).st_mode & 0o4000 or os.statvfs(command[0]).f_flag & os.ST_NOSUID:
        pytest.skip("not applicable: there is no setuid program to run here")
    assert_named_as_untraced(record(*launcher, *command, complete=False), command[0], "setuid")


@pytest.mark.parametrize("how", ["fork", "spawn", "system", "script"])
@pytest.mark.parametrize("compiler, package, flags, reason", [("musl-gcc", "musl-tools", [], "musl"),
                                                              ("gcc", "gcc-multilib", ["-m32"], "32-bit")])
def test_a_child_that_cannot_load_the_tracer_is_not_given_it(record_once, compiler, package, flags, reason, how):
    if flags and platform.machine() != "x86_64":
        pytest.skip("not applicable: only x86-64 runs such programs")
    child = build(compiler, package, "idle.c", "foreign", *flags)
    if how == "script":
        Path("script").write_text(f"#! {child}\n")
        Path("script").chmod(0o755)
        how, child = "fork", Path("script").resolve()
    assert_named_as_untraced(record_once(LAUNCHER, how, child, status=PUPPET_STATUS, complete=False), child, reason)


def test_a_child_that_cannot_read_the_tracer_is_not_given_it(record_once):
    tracer = shutil.copy(TRACER, Path.cwd())
    recording = record_once("sh", "-c", f"rm -f {tracer}; {LEAK}", env={"MEMTRACK_LIBRARY": tracer}, complete=False)
    assert_named_as_untraced(recording, LEAK, "cannot read libmemtrack.so")
