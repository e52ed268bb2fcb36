"""One daemon for many programs, and questions asked while it runs."""

import contextlib
import os
import shutil
import signal
import socket
import stat
import struct
from pathlib import Path

import pytest
from attaching import AS_NOBODY, OWN_FAILURE, WRONG_CALL, Puppet, Server, assert_one_line, changed_code, detach
from harness import (LEAKS, MEMTRACK, MEMTRACKD, TRACER, Process, Recording, assert_same_behaviour, child_named,
                     line_of, output_of, plugin, program, run, tool, wait_until)

pytestmark = pytest.mark.unprivileged

ALL = (LEAKS, LEAKS)
CHURNED = 100000  # as in puppet.c
MAGIC = 0x4b52544d  # as in wire/protocol.h


def by_hand(server, tracer=TRACER):
    return {"MEMTRACK_SOCKET": server.socket, "LD_PRELOAD": tracer}


def leaks_by_image(recording, source="leak.c"):
    return [(site["process_id"], site["live_blocks"]) for site in recording.sites(source, "leak")]


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def assert_serves(server):
    output_of(*server.prefix(), program("leak"))
    recording = server.stop()
    recording.assert_complete()
    assert recording.counts("leak.c", "leak") == ALL


def test_run_through_a_socket(transport):
    command = [program("leak"), 3]
    with Server() as server:
        output_of(*server.prefix(), program("malloc_family"))
        result = run(*server.prefix(f"--transport={transport}"), *command)
        assert_same_behaviour(result, run(*command))
        assert f"recorded {LEAKS} allocations" in result.stderr and str(server.recording.path) in result.stderr
        assert [row["exit_code"] for row in server.recording.rows("summary")] == [0, 3]
        assert run(*server.prefix(), "sh", "-c", "kill -KILL $$").returncode == 128 + signal.SIGKILL
        assert server.stop().rows("summary")[-1]["signal"] == signal.SIGKILL


@pytest.mark.tuned
@pytest.mark.ptrace
def test_run_attached_and_preloaded_programs_share_a_file(transport):
    with Server() as server, Puppet(*server.prefix(f"--transport={transport}"), program("puppet")) as started, \
            Puppet(env={**by_hand(server), "MEMTRACK_TRANSPORT": transport}) as preloaded, Puppet() as attached:
        server.attach(attached.pid, f"--transport={transport}")
        pids = [child_named(started.pid, "puppet"), preloaded.pid, attached.pid]
        for count, puppet in enumerate((started, preloaded, attached), 1):
            puppet.do(*["leak"] * count)
        detach(attached.pid)
        for puppet in (started, preloaded, attached):
            puppet.assert_ends_well()
        recording = server.stop()
    recording.assert_complete()
    assert [(site["pid"], site["live_blocks"]) for site in recording.sites("puppet.c", "leak")] == [
        (pid, count * LEAKS) for count, pid in enumerate(pids, 1)]
    assert sum(row["blocks"] for row in recording.rows("leaks", "--pid", preloaded.pid)) == 2 * LEAKS


@pytest.mark.tuned
@pytest.mark.ptrace
def test_attach_through_a_socket_for_a_duration():
    with Server() as server, Puppet() as puppet:
        server.attach(puppet.pid, "--duration", "50ms")
        assert changed_code(puppet.pid) == set()
        assert server.recording.table("SELECT pid, ending FROM processes") == [(puppet.pid, "detach")]


@pytest.mark.slow
def test_64_programs_at_once_lose_nothing():
    with Server() as server, contextlib.ExitStack() as stack:
        puppets = [stack.enter_context(Puppet(env={**by_hand(server), "MEMTRACK_TRANSPORT": transport}))
                   for transport in ["shared", "stream"] * 32]
        for puppet in puppets:
            puppet.send("churn\nleak\n")
            puppet.orders = 2
        for puppet in puppets:
            puppet.assert_ends_well()
        recording = server.stop()
    recording.assert_complete()
    assert sorted((row["pid"], row["allocs"], row["live_blocks"]) for row in recording.rows("summary")) == sorted(
        (puppet.pid, CHURNED + LEAKS, LEAKS) for puppet in puppets)
    assert len(recording.sites("puppet.c", "leak")) == len(puppets)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_finishes_the_file_and_programs_go_on(number):
    with Server() as server, Puppet(env=by_hand(server)) as puppet:
        puppet.do("leak")
        recording = server.stop(number)
        puppet.do("churn", "fork")
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()
    assert not server.socket.exists() and [path.name for path in Path().glob("all.db*")] == ["all.db"]
    assert recording.counts("puppet.c", "leak") == ALL
    assert recording.warnings("the rest of its life is missing") and not recording.is_complete()


def test_the_daemon_is_killed_under_run():
    with Server() as server, Puppet(*server.prefix(), program("puppet")) as puppet:
        os.kill(server.pid, signal.SIGKILL)
        server.wait()
        puppet.do("churn", "fork")
        puppet.assert_ends_well()
        assert "may be incomplete" in puppet.text("stderr")


def test_a_daemon_that_is_idle_lets_go_of_its_programs():
    def usage():
        return len(os.listdir(f"/proc/{server.pid}/fd")), len(os.listdir(f"/proc/{server.pid}/task"))
    with Server() as server:
        output_of(*server.prefix(), program("leak"))
        descriptors, threads = usage()
        for transport in ["shared", "stream"] * 5:
            output_of(*server.prefix(f"--transport={transport}"), program("leak"))
        wait_until(lambda: usage()[0] <= descriptors and usage()[1] <= threads)


def test_each_program_is_told_of_its_untraced_child():
    with Server() as server:
        for _ in range(2):
            output_of(*server.prefix(), "sh", "-c", f"{program('leak_static')}; true")
        assert len(server.stop().warnings("leak_static was not traced")) == 2


def test_it_adds_to_its_file():
    with Server() as server:
        output_of(*server.prefix(), program("leak"))
        server.mark("first")
        server.stop()
    with Server(socket="other/socket") as server:
        server.mark("second")
        output_of(*server.prefix(), program("plugin_host"), "open", plugin("first_twin"), "run")
        output_of(*server.prefix(), program("leak"))
        recording = server.stop()
    recording.assert_complete()
    assert leaks_by_image(recording) == [(1, LEAKS), (3, LEAKS)]
    assert leaks_by_image(recording, "plugins/first_twin.c") == [(2, LEAKS)]
    assert recording.count_of_size("allocations", 40) == 2 * LEAKS
    assert [row["blocks"] for row in recording.rows("leaks", "--module", "leak", "--by", "function")] == [2 * LEAKS]
    for window in (["--to", "first"], ["--from", "second"]):
        assert [row["allocs"] for row in recording.rows("hotspots", "--module", "leak", *window)] == [LEAKS]
    with Server("--force") as server:
        assert server.stop().rows("summary") == []


def test_it_adds_to_the_file_of_a_daemon_that_was_killed():
    with Server() as server, Puppet(env=by_hand(server)) as puppet:
        puppet.do("leak")
        server.mark()
        os.kill(server.pid, signal.SIGKILL)
        server.wait()
        assert server.socket.is_socket(), "the next daemon has a stale socket to recover"
        with Server() as successor:
            puppet.do("churn")
            assert changed_code(puppet.pid) == set()
            puppet.assert_ends_well()
            output_of(*successor.prefix(), program("leak"))
            recording = successor.stop()
    assert leaks_by_image(recording, "puppet.c") == [(1, LEAKS)] and leaks_by_image(recording) == [(2, LEAKS)]
    assert recording.table("SELECT pid FROM warnings WHERE lost") == [(puppet.pid,)]
    assert recording.value("SELECT count(*) FROM live_blocks") == 2 * LEAKS


def test_it_adds_to_the_file_of_a_run(record_once):
    path = record_once(program("leak")).path
    with Server(path=path) as server:
        output_of(*server.prefix(), program("leak"))
        assert leaks_by_image(server.stop()) == [(1, LEAKS), (2, LEAKS)]


def test_it_never_adds_to_another_kind_of_file_or_to_a_live_one():
    Path("notes.db").write_text("precious")
    assert_one_line(run(MEMTRACKD, "serve", "-o", "notes.db", "--socket", "socket"), OWN_FAILURE, "notes.db")
    assert Path("notes.db").read_text() == "precious" and not Path("socket").exists()
    with Server() as server:
        for flag in ("--quiet", "--force"):
            assert_one_line(run(MEMTRACKD, "serve", "-o", "all.db", "--socket", "socket", flag), OWN_FAILURE,
                            "being written by another memtrackd")
        assert_serves(server)


def test_the_default_socket_is_private(tmp_path):
    with Server(socket=None, env={"XDG_RUNTIME_DIR": tmp_path}, umask=0) as server:
        server.socket = tmp_path / "memtrack/socket"
        assert (mode_of(server.socket.parent), mode_of(server.socket)) == (0o700, 0o600)
        assert_serves(server)


@pytest.mark.parametrize("trap", ["open", "link"])
def test_a_default_folder_that_others_could_reach_is_refused(tmp_path, trap):
    os.mkdir("private", 0o700)
    if trap == "link":
        os.symlink("private", "memtrack")
    else:
        os.mkdir("memtrack")
        os.chmod("memtrack", 0o755)
    assert_one_line(run(MEMTRACKD, "serve", env={"XDG_RUNTIME_DIR": tmp_path}), OWN_FAILURE, "only you can enter")
    assert os.listdir("memtrack") == []


def test_a_live_socket_is_never_taken_over():
    with Server() as server:
        assert_one_line(run(MEMTRACKD, "serve", "-o", "rival.db", "--socket", server.socket, "--force"), OWN_FAILURE,
                        "in use by a daemon")
        assert not Path("rival.db").exists()
        assert_serves(server)


def test_of_daemons_that_find_one_stale_socket_one_wins():
    with socket.socket(socket.AF_UNIX) as stale, contextlib.ExitStack() as stack:
        stale.bind("socket")
        rivals = [stack.enter_context(Process(MEMTRACKD, "serve", "--socket", "socket")) for _ in range(4)]
        wait_until(lambda: all(rival.text("stderr") for rival in rivals))
        assert sorted("listening" in rival.text("stderr") for rival in rivals) == [False, False, False, True]


@pytest.mark.parametrize("kind", ["file", "link", "folder"])
def test_what_is_not_a_socket_is_never_removed(kind):
    Path("file").write_text("precious")
    os.symlink("file", "link")
    os.mkdir("folder")
    assert_one_line(run(MEMTRACKD, "serve", "--socket", kind), OWN_FAILURE, "is not a socket")
    assert sorted(os.listdir()) == ["file", "folder", "link"] and Path("link").read_text() == "precious"


@pytest.mark.parametrize("message, reason", [
    (b"GET / HTTP/1.1\r\n\r\n" * 100, "does not speak"),
    (b"x", "does not speak"),
    (struct.pack("II32x", MAGIC, 999), "protocol version 999"),
], ids=["garbage", "short", "version"])
def test_a_peer_that_talks_nonsense_is_dropped_with_a_log_line(message, reason):
    with Server() as server, Puppet(env=by_hand(server)) as puppet, socket.socket(socket.AF_UNIX) as peer, \
            socket.socket(socket.AF_UNIX) as silent_peer:
        silent_peer.connect(str(server.socket))
        peer.settimeout(60)
        peer.connect(str(server.socket))
        peer.sendall(message)
        with contextlib.suppress(ConnectionResetError):
            assert peer.recv(1) == b""
        (line,) = (line for line in server.text("stderr").splitlines() if "dropped" in line)
        assert str(os.getpid()) in line and reason in line
        puppet.do("leak")
        puppet.assert_ends_well()
        assert_serves(server)
    assert server.recording.counts("puppet.c", "leak") == ALL


@pytest.mark.parametrize("fault", ["no-memory", "frame", "records"])
def test_a_peer_whose_records_are_nonsense_is_dropped_with_a_log_line(fault):
    with Server() as server:
        output_of(*server.prefix(), program("bad_client"), fault)
        recording = server.stop()
    assert "dropped process" in recording.result.stderr
    site = recording.site("bad_client.c", "leak")
    assert site["live_blocks"] == LEAKS and recording.table(f"SELECT * FROM warnings WHERE pid = {site['pid']}") == []


@pytest.mark.root
def test_another_user_is_refused(public):
    with Server(socket=public / "socket") as server:
        command = [*server.prefix(memtrackd=public / "memtrackd"), public / "puppet"]
        assert_one_line(run(*command, **AS_NOBODY), OWN_FAILURE, "Permission denied; .*--allow-users")
        # The peer's credentials count even if the socket's mode lets it connect.
        os.chmod(server.socket, 0o666)
        assert_one_line(run(*command, **AS_NOBODY), OWN_FAILURE, "belongs to user 65534.*--allow-users")
        with Puppet(public / "puppet", env=by_hand(server, public / TRACER.name), **AS_NOBODY) as puppet:
            puppet.do("churn")
            puppet.assert_ends_well()
        assert f"dropped process {puppet.pid}: it belongs to user 65534" in server.text("stderr")
        assert server.stop().rows("summary") == []


@pytest.mark.root
def test_another_user_is_let_in_by_the_option(public, transport):
    with Server("--allow-users", socket=public / "new/socket", umask=0o077) as server:
        prefix = server.prefix(f"--transport={transport}", memtrackd=public / "memtrackd")
        with Puppet(*prefix, public / "puppet", **AS_NOBODY) as puppet:
            puppet.do("leak", "fork")
            puppet.assert_ends_well()
        assert leaks_by_image(server.stop(), "puppet.c") == [(1, LEAKS), (2, LEAKS)]


@pytest.mark.root
@pytest.mark.parametrize("secret", ["puppet", "puppet.debug"])
def test_a_root_daemon_reveals_no_names_that_the_peer_cannot_read(public, secret):
    objcopy = tool("objcopy", "binutils")
    if secret != "puppet":
        output_of(objcopy, "--only-keep-debug", "puppet", secret, cwd=public)
        output_of(objcopy, "--strip-all", f"--add-gnu-debuglink={secret}", "puppet", cwd=public)
    os.chmod(public / secret, 0o711)
    with Server("--allow-users", socket=public / "socket") as server:
        # Root goes first, so that the daemon has the names at hand.
        for user in ({}, AS_NOBODY):
            with Puppet(public / "puppet", env=by_hand(server, public / TRACER.name), **user) as puppet:
                puppet.do("leak")
                puppet.assert_ends_well()
        recording = server.stop()
    assert recording.table("SELECT function, line, live_blocks FROM sites ORDER BY process_id") == [
        ("leak", line_of("puppet.c", "leak"), LEAKS), (None, None, LEAKS)]


def test_every_report_works_on_a_live_file():
    with Server() as server, Puppet(env=by_hand(server)) as puppet:
        puppet.do("leak")
        recording = server.recording
        wait_until(lambda: [(row["function"], row["blocks"]) for row in recording.rows("leaks")] == [("leak", LEAKS)])
        assert recording.summary()["live_blocks"] == recording.rows("hotspots")[0]["allocs"] == LEAKS
        assert recording.rows("peak")[0]["blocks"] == recording.value("SELECT count(*) FROM live_blocks") == LEAKS
        assert ("puppet", LEAKS) in [(row["module"], row["allocs"]) for row in recording.rows("modules")]
        puppet.send("churn\n" * 1000)
        for report in ("summary", "leaks --by site", "hotspots", "peak", "modules"):
            assert "puppet" in output_of(MEMTRACK, *report.split(), recording.path)
        assert recording.warnings("still being written") and recording.is_complete()


def test_a_mark_returns_once_the_file_has_what_came_before():
    with Server() as server, Puppet(env=by_hand(server)) as puppet:
        puppet.do("leak")
        server.mark()
        assert server.recording.counts("puppet.c", "leak") == ALL


@pytest.mark.parametrize("daemon", ["serve", "run"])
def test_what_was_allocated_between_two_marks_and_is_still_live(daemon, record_once):
    with contextlib.ExitStack() as stack:
        prefix = stack.enter_context(Server()).prefix() if daemon == "serve" else record_once.prefix()
        recording = Recording(record_once.path or "all.db")
        puppet = stack.enter_context(Puppet(*prefix, program("puppet")))
        for mark, orders in (("warm", ["leak"]), ("done", ["saved", "hold", "leak"]), ("end", ["release", "leak"])):
            puppet.do(*orders)
            output_of(MEMTRACK, "mark", mark, recording.path)
        window = ["--from", "warm", "--to", "done"]
        assert {row["line"]: row["allocs"] for row in recording.rows("hotspots", *window)} == {
            line_of("puppet.c", marker): LEAKS for marker in ("saved", "hold", "leak")}
        assert {row["line"]: row["blocks"] for row in recording.rows("leaks", *window)} == {
            line_of("puppet.c", marker): LEAKS for marker in ("saved", "leak")}
        assert recording.table("SELECT name FROM marks ORDER BY ms") == [("warm",), ("done",), ("end",)]


def test_a_program_marks_its_own_recording(record):
    leak = program("leak")
    recording = record("sh", "-c", f"{leak}; {MEMTRACK} mark middle; {leak}; {leak}", compare=False)
    assert [row["blocks"] for row in recording.rows("leaks", "--module", "leak", "--from", "middle")] == [LEAKS] * 2
    assert_one_line(run(MEMTRACK, "mark", "late", recording.path), WRONG_CALL, "no longer being recorded")


def test_a_mark_finds_the_newest_file_or_takes_a_socket():
    with Server(path="memtrack.serve.1.db") as server:
        output_of(MEMTRACK, "mark", "it's \"né\"")
        output_of(MEMTRACK, "mark", "second", "--socket", server.socket)
        assert server.stop().table("SELECT name FROM marks ORDER BY ms") == [("it's \"né\"",), ("second",)]


def test_a_mark_in_a_copy_of_a_live_file_is_refused():
    with Server() as server:
        server.mark("first")
        assert_one_line(run(MEMTRACK, "mark", "second", shutil.copy("all.db", "copy.db")), WRONG_CALL, "no longer")
        assert server.stop().value("SELECT count(*) FROM marks") == 1


@pytest.mark.parametrize("command, status, pattern", [
    ("memtrackd serve extra", OWN_FAILURE, "unexpected argument 'extra'"),
    ("memtrackd serve --socket", OWN_FAILURE, "--socket needs a value"),
    ("memtrackd serve --duration 1s", OWN_FAILURE, "does not apply to serve"),
    ("memtrackd serve --quota lots", OWN_FAILURE, "--quota: .*lots"),
    ("memtrackd serve --quota 4K", OWN_FAILURE, "too small.*at least 1M"),
    ("memtrackd serve --allow-users", OWN_FAILURE, "add --socket|needs root"),
    ("memtrackd serve --socket " + "x" * 108, OWN_FAILURE, "longer than 107 bytes"),
    ("memtrackd serve --socket no/such/socket", OWN_FAILURE, "cannot make the folder"),
    ("memtrackd serve --socket socket -o no/such.db", OWN_FAILURE, "cannot create no/such.db"),
    ("memtrackd run --socket missing -- true", OWN_FAILURE, "cannot reach memtrackd.*memtrackd serve"),
    ("memtrackd run --socket missing -o x.db -- true", OWN_FAILURE, "either -o or --socket"),
    ("memtrack attach", WRONG_CALL, "memtrack attach PID"),
    ("memtrack attach python", WRONG_CALL, "'python' is not a process id"),
    ("memtrack attach 0", WRONG_CALL, "'0' is not a process id"),
    ("memtrack attach 99999999999", WRONG_CALL, "is not a process id"),
    ("memtrack attach PID PID", WRONG_CALL, "unexpected argument"),
    ("memtrack attach PID --duration soon", WRONG_CALL, "--duration: .*soon"),
    ("memtrack attach PID --duration 0s", WRONG_CALL, "no time at all"),
    ("memtrack attach PID --transport=pigeon", WRONG_CALL, "no transport 'pigeon'"),
    ("memtrack attach PID --socket missing -o x.db", WRONG_CALL, "either -o or --socket"),
    ("memtrack attach PID --socket missing", WRONG_CALL, "cannot reach memtrackd|cannot attach"),
    ("memtrack attach PID -o no/such.db", WRONG_CALL, "cannot create no/such.db|cannot attach"),
    ("memtrack detach", WRONG_CALL, "memtrack detach PID"),
    ("memtrack detach PID --duration 1s", WRONG_CALL, "does not apply to detach"),
    ("memtrack mark", WRONG_CALL, "NAME"),
    ("memtrack mark 10s", WRONG_CALL, "could not tell '10s' from a time"),
    ("memtrack mark " + "x" * 201, WRONG_CALL, "1 to 200 bytes"),
    ("memtrack mark warm", WRONG_CALL, r"memtrack\.\*\.db"),
    ("memtrack mark warm missing.db", WRONG_CALL, "missing.db"),
    ("memtrack mark warm --socket missing", WRONG_CALL, "cannot reach memtrackd"),
    ("memtrack mark warm x.db --socket missing", WRONG_CALL, "either FILE or --socket"),
], ids=lambda value: str(value)[:48])
def test_a_wrong_call(command, status, pattern, tmp_path):
    with Process("cat") as target:
        name, *arguments = command.replace("PID", str(target.pid)).split()
        assert_one_line(run(MEMTRACK.with_name(name), *arguments, env={"XDG_RUNTIME_DIR": tmp_path}), status, pattern)
    assert os.listdir() == []
