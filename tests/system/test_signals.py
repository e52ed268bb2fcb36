"""Under memtrackd run, each signal reaches the command once, as it does untraced, and the recording goes on."""

import contextlib
import fcntl
import os
import pty
import re
import shlex
import signal
import termios
from signal import SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH

import pytest
from harness import (LEAKS, Process, Recording, assert_same_behaviour, child_named, output_of, program, run, status_of,
                     wait_until)

pytestmark = pytest.mark.unprivileged

# Pending signals are taken lowest first. So once this one has been relayed, any echo of an earlier one has been too.
FENCE = signal.SIGRTMIN + 1
CONTROL_C, CONTROL_Z, CONTROL_BACKSLASH = "\x03", "\x1a", "\x1c"


def logger(*numbers):
    return [program("signal_log"), *map(int, (*numbers, FENCE))]


def logged(text):
    return [int(number) for number in re.findall(r"signal (\d+)", text)]


def assert_recorded_to_the_end(record):
    recording = Recording(record.path)
    recording.assert_complete()
    assert recording.counts("signal_log.c", "after") == (LEAKS, LEAKS)


class Terminal:
    """An interactive shell, with job control, on a pseudo-terminal."""

    def __init__(self, stack):
        self.master, slave = pty.openpty()
        self.screen = ""
        os.set_blocking(self.master, False)
        self.shell = stack.enter_context(Process(
            "bash", "--norc", "--noprofile", "--noediting", "-i", env={"PS1": "[status $?]", "HISTFILE": ""},
            stdin=slave, stdout=slave, stderr=slave, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
        stack.callback(os.close, self.master)
        os.close(slave)
        self.expect_status(0)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Returns what was shown since the last match, up to the end of this one."""
        def find():
            with contextlib.suppress(BlockingIOError):
                self.screen += os.read(self.master, 4096).decode()
            return re.search(pattern, self.screen)
        end = wait_until(find).end()
        shown, self.screen = self.screen[:end], self.screen[end:]
        return shown

    def expect_status(self, status):
        assert self.expect(r"\[status \d+\]").endswith(f"[status {status}]")

    def start(self, *command):
        self.type(shlex.join(map(str, command)) + "\n")
        self.expect("waiting")
        return child_named(self.shell.pid, "memtrackd")


@pytest.fixture(name="terminal")
def open_terminal():
    with contextlib.ExitStack() as stack:
        yield Terminal(stack)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["process", "group"])
def test_each_signal_arrives_once(record, send):
    numbers = [SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGTERM, SIGWINCH, signal.SIGRTMIN]
    with record.start(*logger(*numbers)) as process:
        process.expect("waiting")
        for number in numbers:
            send(process.pid, number)
            process.expect(f"signal {number:d}\n")
        os.kill(process.pid, FENCE)
        process.expect(f"signal {FENCE}\n")
        result = process.finish()
    assert (result.returncode, logged(result.stdout)) == (0, [*numbers, FENCE])
    assert_recorded_to_the_end(record)


def test_a_fatal_signal_is_forwarded_and_reported(record):
    with record.start(*logger()) as process:
        process.expect("waiting")
        os.kill(process.pid, SIGTERM)
        assert process.wait().returncode == 128 + SIGTERM
    assert Recording(record.path).summary()["signal"] == SIGTERM


def test_under_nohup_a_hangup_is_ignored(record):
    with Process("nohup", *record.prefix(), *logger(SIGHUP)) as process:
        process.expect("waiting")
        os.kill(process.pid, SIGHUP)
        os.killpg(process.pid, SIGHUP)
        os.kill(process.pid, FENCE)
        process.expect(f"signal {FENCE}\n")
        result = process.finish()
    assert (result.returncode, logged(result.stdout)) == (0, [FENCE])
    assert_recorded_to_the_end(record)


def test_the_command_inherits_the_mask_and_the_dispositions(record):
    setup = ["env", "--ignore-signal=CHLD,PIPE,USR2", "--block-signal=USR1,TERM"]
    probe = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    untraced = run(*setup, *probe)
    assert untraced.stdout != output_of(*probe)
    assert_same_behaviour(run(*setup, *record.prefix(), *probe), untraced)


@pytest.mark.parametrize("key, number", [(CONTROL_C, SIGINT), (CONTROL_Z, SIGTSTP), (CONTROL_BACKSLASH, SIGQUIT)],
                         ids=["ctrl-c", "ctrl-z", "ctrl-backslash"])
def test_a_key_that_the_command_handles_arrives_once(record, terminal, key, number):
    job = terminal.start(*record.prefix(), *logger(number))
    terminal.type(key)
    shown = terminal.expect(r"signal \d+\r")
    os.kill(job, FENCE)
    assert logged(shown + terminal.expect(f"signal {FENCE}\r")) == [number, FENCE]
    terminal.type("\n")
    terminal.expect_status(0)
    assert_recorded_to_the_end(record)


def test_ctrl_c_ends_the_command_and_the_recording_is_finished(record, terminal):
    terminal.start(*record.prefix(), *logger())
    terminal.type(CONTROL_C)
    terminal.expect_status(128 + SIGINT)
    recording = Recording(record.path)
    assert recording.is_finished()
    assert recording.summary()["signal"] == SIGINT
    if record.transport == "shared":
        assert recording.counts("signal_log.c", "before") == (LEAKS, LEAKS)


def test_ctrl_z_stops_the_job_but_not_the_daemon(record, terminal):
    job = terminal.start(*record.prefix(), *logger(SIGCONT))
    for _ in range(2):
        terminal.type(CONTROL_Z)
        terminal.expect_status(128 + SIGTSTP)
        assert status_of(child_named(job, "signal_log"))["State"].startswith("T")
        assert not status_of(child_named(job, "memtrackd"))["State"].startswith("T")
        terminal.type("fg\n")
        shown = terminal.expect(r"signal \d+\r")
        os.kill(job, FENCE)
        assert logged(shown + terminal.expect(f"signal {FENCE}\r")) == [SIGCONT, FENCE]
    terminal.type("\n")
    terminal.expect_status(0)
    assert_recorded_to_the_end(record)
