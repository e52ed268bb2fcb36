"""A thread that an attach, a detach or a scan stops goes on as if it had not been, whatever happens to memtrack."""

import contextlib
import itertools
import os
import platform
import random
import re
import signal
import socket
import sys
from pathlib import Path

import pytest
from attaching import (WRONG_CALL, Attachment, Puppet, Server, assert_one_line, changed_code, descriptors_of,
                       record_orders)
from harness import (LEAKS, MEMTRACK, MIB, Process, children_of, has_ended, program, run, status_of, threads_of,
                     wait_until)

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace, pytest.mark.unprivileged]

PTRACE_ATTACH = 16
PIECE = MIB // 64  # as in transfers.c
DATA = random.Random(1).getrandbits(8 * MIB).to_bytes(MIB, "little")


def await_sleep(pid):
    wait_until(lambda: all(thread["State"].startswith("S") for thread in threads_of(pid)))


def is_held(pid):
    return any(thread["TracerPid"] != "0" for thread in threads_of(pid))


def scan(attachment):
    assert attachment.recording.report("leaks", "--scan")["totals"]["unscanned"]["blocks"] == 0


class Transfer(Puppet):
    """transfers.c, blocked in the middle of its call. We have the other end of its `channel`."""

    def __init__(self, call, channel, *arguments):
        Path("data").write_bytes(DATA)
        if channel == "pipe":
            self.ours, theirs = os.pipe()
        else:
            pair = socket.socketpair(type=socket.SOCK_STREAM if channel == "stream" else socket.SOCK_SEQPACKET)
            self.ours, theirs = (end.detach() for end in pair)
        super().__init__(program("attach/transfers"), call, theirs, *arguments, pass_fds=[theirs])
        os.close(theirs)
        self.sends = "recv" not in call
        self.moved = 0

    def __exit__(self, *details):
        self.hang_up()
        super().__exit__(*details)

    def hang_up(self):
        if self.ours >= 0:
            os.close(self.ours)
        self.ours = -1

    def move_until(self, end):
        while self.moved < end:
            expected = DATA[self.moved:self.moved + PIECE]
            if self.sends:
                found = os.read(self.ours, PIECE)
                assert found and expected.startswith(found)
                self.moved += len(found)
            else:
                self.moved += os.write(self.ours, expected)

    def advance(self):
        self.move_until(self.moved + 9 * PIECE)
        await_sleep(self.pid)

    def assert_completes(self):
        self.move_until(MIB)
        self.assert_ends_well(status=0, also=f"{MIB}\n")


@pytest.mark.parametrize("call, channel, arguments", [
    ("write", "pipe", []), ("write", "pipe", ["thread"]), ("write", "stream", []), ("writev", "pipe", []),
    ("send", "stream", []), ("sendmsg", "stream", []), ("sendmmsg", "packets", []), ("sendfile", "stream", []),
    ("splice", "stream", []), ("recv", "stream", []), ("recvmsg", "stream", []), ("recvmmsg", "packets", []),
], ids=str)
def test_a_transfer_is_not_cut_short(call, channel, arguments):
    with Transfer(call, channel, *arguments) as transfer:
        transfer.advance()
        with Attachment(transfer.pid) as attachment:
            scan(attachment)
            transfer.advance()
            scan(attachment)
            transfer.advance()
            attachment.interrupt()
        assert changed_code(transfer.pid) == set()
        transfer.assert_completes()


@pytest.mark.parametrize("cause", ["signal", "hang-up"])
def test_a_transfer_still_ends_early_for_its_own_reasons(cause):
    with Transfer("write", "stream") as transfer:
        transfer.advance()
        record_orders(transfer)
        await_sleep(transfer.pid)
        if cause == "signal":
            os.kill(transfer.pid, signal.SIGUSR1)
        else:
            transfer.hang_up()
        result = transfer.wait()
        assert result.returncode == 0 and transfer.moved <= int(result.stdout.split()[-1]) < MIB


@pytest.mark.parametrize("call", ["recv-peek", "recvmsg-peek"])
def test_a_peek_still_waits_for_all(call):
    """Only TCP lets a peek wait."""
    Path("data").write_bytes(DATA[:PIECE])
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as ours, \
            listener.accept()[0] as theirs, \
            Puppet(program("attach/transfers"), call, theirs.fileno(), pass_fds=[theirs.fileno()]) as peeker:
        ours.sendall(DATA[:100])
        await_sleep(peeker.pid)
        record_orders(peeker)
        ours.sendall(DATA[100:PIECE])
        peeker.assert_ends_well(status=0, also=f"{PIECE}\n")


def test_a_thread_that_is_cancelled_in_the_rest_of_a_transfer_unwinds():
    with Transfer("write", "pipe", "thread") as transfer:
        transfer.advance()
        record_orders(transfer)
        transfer.send()
        result = transfer.finish()
    # From glibc 2.41 on, a call that has done a part of its work returns that, and the thread is cancelled later.
    last_word = r"\d+" if platform.libc_ver()[1] >= "2.41" else "unwound"
    assert result.returncode == 0 and re.fullmatch(last_word, result.stdout.split()[-1])


def test_the_stub_goes_elsewhere_if_the_vdso_is_full():
    with Puppet() as puppet:
        (end,) = re.findall(r"-(\w+) .*\[vdso\]", Path(f"/proc/{puppet.pid}/maps").read_text())
        with open(f"/proc/{puppet.pid}/mem", "wb", buffering=0) as memory:
            os.pwrite(memory.fileno(), b"\xff" * 8, int(end, 16) - 8)
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == (LEAKS, LEAKS)
        puppet.assert_ends_well()


def test_no_call_fails_with_eintr():
    with Puppet(program("attach/interruptible")) as sleepers:
        await_sleep(sleepers.pid)
        with Attachment(sleepers.pid) as attachment:
            scan(attachment)
            attachment.interrupt()
        sleepers.assert_ends_well(status=0)


def fatal_at(step, number):
    """An environment in which the process that uses ptrace raises a signal after that step."""
    return {"LD_PRELOAD": program("attach/fatal_ptrace.so"), "FATAL_STEP": step, "FATAL_SIGNAL": int(number)}


def strike(step, number, *arguments):
    """Runs memtrack. Returns the result, or None if its injector succeeded in fewer steps."""
    result = run(MEMTRACK, *arguments, env=fatal_at(step, number))
    if "struck" in result.stdout:
        return result
    assert result.returncode == 0, result.stderr
    return None


def assert_restored(pid, descriptors, mask):
    """A recording that had started goes on until the detach."""
    wait_until(lambda: status_of(pid)["SigBlk"] == mask)
    run(MEMTRACK, "detach", pid)
    assert (is_held(pid), changed_code(pid), descriptors_of(pid)) == (False, set(), descriptors)


def kill_at_every_step(server, pid, command):
    descriptors, mask = descriptors_of(pid), status_of(pid)["SigBlk"]
    for step in itertools.count(1):
        if command == "detach":
            server.attach(pid)
        result = strike(step, signal.SIGKILL, command, pid, *(["--socket", server.socket] * (command == "attach")))
        assert_restored(pid, descriptors, mask)
        if not result:
            assert step > 10
            return


@pytest.mark.slow
def test_the_injector_is_killed_at_each_step_of_a_first_attach():
    with Server() as server:
        for step in itertools.count(1):
            with Puppet() as puppet:
                result = strike(step, signal.SIGKILL, "attach", puppet.pid, "--socket", server.socket)
                puppet.do("leak", "no-dlerror")
                assert_restored(puppet.pid, [0, 1, 2], "0" * 16)
                puppet.assert_ends_well()
            if not result:
                break
        assert step > 50


@pytest.mark.slow
@pytest.mark.skipif(" avx " not in Path("/proc/cpuinfo").read_text(), reason="this processor has no AVX")
@pytest.mark.parametrize("command", ["attach", "detach"])
def test_a_thread_that_goes_back_by_itself_has_all_its_state(command):
    with Puppet(program("full_registers"), preexec_fn=lambda: os.nice(10)) as spinner, Server() as server:
        record_orders(spinner)
        kill_at_every_step(server, spinner.pid, command)
        os.kill(spinner.pid, signal.SIGTERM)
        spinner.assert_ends_well(status=0)


@pytest.mark.parametrize("call", ["nanosleep", "select"])
def test_a_thread_that_goes_back_by_itself_sleeps_on(call):
    with Puppet(program("sleepers"), call) as sleepers, Server() as server:
        kill_at_every_step(server, sleepers.pid, "detach")
        sleepers.assert_ends_well(status=0)


@pytest.mark.parametrize("step, number, status", [(1, signal.SIGSTOP, 0), (50, signal.SIGKILL, WRONG_CALL)],
                         ids=["stopped", "killed"])
def test_a_transfer_outlasts_its_injector(step, number, status):
    with Transfer("write", "pipe") as transfer:
        transfer.advance()
        assert strike(step, number, "attach", transfer.pid, "--duration", "1ms").returncode == status
        transfer.assert_completes()


@pytest.mark.slow
def test_an_injector_that_is_kept_stopped_is_killed():
    with Puppet() as puppet:
        with Process(MEMTRACK, "attach", puppet.pid, env=fatal_at(50, signal.SIGSTOP)) as attach:
            attach.expect("struck")
            injector = int(status_of(puppet.pid)["TracerPid"])
            # A debugger's stop is not ended by SIGCONT.
            debugger = f"import ctypes; ctypes.CDLL(None).ptrace({PTRACE_ATTACH}, {injector}, 0, 0); input()"
            with Process(sys.executable, "-c", debugger):
                puppet.do("leak")
            assert "stood still for too long" in attach.wait().stderr
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == (LEAKS, LEAKS)
        puppet.assert_ends_well()


@contextlib.contextmanager
def scan_in_progress():
    """The scan's holder has stopped itself after its first step, so the daemon has yet to read anything."""
    with Server(env=fatal_at(1, signal.SIGSTOP)) as server, Puppet() as puppet:
        server.attach(puppet.pid)
        puppet.do("leak")
        with Process(MEMTRACK, "leaks", server.recording.path, "--scan") as client:
            server.expect("struck")
            (holder,) = children_of(server.pid)
            yield server, puppet, client, holder
        puppet.assert_ends_well()


@pytest.mark.slow
def test_the_daemon_is_stopped_during_a_scan():
    with scan_in_progress() as (server, puppet, client, _):
        os.kill(server.pid, signal.SIGSTOP)
        puppet.do("leak")
        os.kill(server.pid, signal.SIGCONT)
        assert_one_line(client.wait(), WRONG_CALL, "let go before the scan had ended")
        assert server.recording.value("SELECT count(*) FROM scans") == 0
        assert server.recording.report("leaks", "--scan")["totals"]["lost"]["blocks"] > LEAKS


def test_the_daemon_is_killed_during_a_scan():
    with scan_in_progress() as (server, puppet, _, holder):
        os.kill(server.pid, signal.SIGKILL)
        puppet.do("leak")
        wait_until(lambda: has_ended(holder))


def test_the_holder_is_killed_during_a_scan():
    with scan_in_progress() as (server, puppet, client, holder):
        os.kill(holder, signal.SIGKILL)
        puppet.do("leak")
        assert_one_line(client.wait(), WRONG_CALL, "let go before the scan had ended")
        assert server.recording.value("SELECT count(*) FROM scans") == 0
