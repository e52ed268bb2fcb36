"""memtrack top, in tmux, on programs that allocate only when they are told to."""

import fcntl
import os
import re
import shlex
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import MEMTRACK, Recorder, Recording, children_of, has_ended, output_of, run, tool, wait_until

PROGRAM = """
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
void *blocks[1000];
int used;
void model(void) { malloc(50 << 20); }
void cache(void) { blocks[used++] = malloc(1 << 20); }
void by_shape(void) { for (int i = 0; i < 3; i++) cache(); }
void by_name(void) { cache(); }
void churn(void) { for (int i = 0; i < 1000; i++) free(malloc(100)); }
int main(void)
{
    char order;
    model(), by_shape(), by_name();
    mmap(0, 7 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (read(0, &order, 1) == 1) {
        if (order == 'g') by_shape();
        if (order == 'f') free(blocks[--used]);
        if (order == 'c') churn();
        if (order == 'w' && !fork()) { malloc(9 << 20); read(0, &order, 1); _exit(0); }
        if (order == 'w') wait(0);
    }
    return 0;
}
"""

SCRIPT = """import sys
kept = []
def step():
    kept.append(bytearray(20 << 20))
step()
sys.stdin.read()
"""


class Terminal:
    """A tmux server of our own with one pane, which stays after its command has ended."""

    def __init__(self, *arguments, columns=120, lines=30, env=()):
        self.folder = tempfile.TemporaryDirectory(prefix="memtrack-test.")  # a socket's path must be short
        command = shlex.join(map(str, ["env", "LC_ALL=C.UTF-8", *env, MEMTRACK, "top", "--interval=100ms", *arguments]))
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "sh", "-c",
                  f"trap : INT; before=$(stty -g); {command}; status=$?; "
                  '[ "$before" = "$(stty -g)" ] && echo "restored, status $status"; read _')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        run("tmux", "-S", f"{self.folder.name}/socket", "kill-server")
        self.folder.cleanup()

    def tmux(self, *arguments):
        return output_of(tool("tmux", "tmux"), "-u", "-f", os.devnull, "-S", f"{self.folder.name}/socket", *arguments,
                         env={"LC_ALL": "C.UTF-8"})

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def expect(self, *patterns, without="(?!)"):
        """Waits for one screen that matches all the patterns."""
        def look():
            text = self.text()
            return all(re.search(pattern, text, re.M) for pattern in patterns) and not re.search(without, text) and text
        try:
            return wait_until(look)
        except AssertionError:
            raise AssertionError(f"{patterns} are not on this screen:\n{self.text()}") from None

    def top_pid(self):
        (pid,) = children_of(int(self.tmux("display-message", "-p", "#{pane_pid}")))
        return pid


@pytest.fixture(scope="module", name="executable")
def build_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("top")
    (folder / "program.c").write_text(PROGRAM)
    output_of(*"cc -g -w -fno-builtin program.c -o program".split(), cwd=folder)
    return folder / "program"


@pytest.fixture(scope="module", name="finished")
def record_program(executable):
    return Recorder(executable.parent)(executable, compare=False).path


@pytest.fixture(name="start")
def start_recording(record_once):
    """Returns the process and its recording's path, once that has what the program allocates before it waits."""
    with ExitStack() as stack:
        def start(*command, mebibytes=54):
            process = stack.enter_context(record_once.start(*command, flags=["--no-scan"]))
            stack.callback(process.finish)
            query = f"SELECT 'ready' FROM heaps WHERE heap = 'malloc' AND live_bytes >= {mebibytes} << 20"
            wait_until(lambda: "ready" in run(MEMTRACK, "sql", record_once.path, query, "--csv").stdout.split()[1:])
            return process, record_once.path
        yield start


def test_it_follows_gains_rates_and_the_end(start, executable):
    program, path = start(executable)
    with Terminal(path, "--by", "site", "--sort", "gained", columns=150) as terminal:
        terminal.expect("recording at", r"malloc +54\.0 MiB", r"50\.0 MiB +1 +- .* model at program\.c:\d+")
        program.send("ggc")
        terminal.expect(r"SITE\n +10\.0 MiB +10 +\+6\.0 MiB +100% .* cache at", r"malloc +60\.0 MiB")
        terminal.press("z").expect(r"10\.0 MiB +10 +- .* cache at")
        program.send("ff")
        terminal.expect(r"8\.0 MiB +8 +-2\.0 MiB .* cache at")
        terminal.press("Space").expect("paused at")
        program.send("g")
        wait_until(lambda: Recording(path).summary()["live_bytes"] == 61 << 20)
        terminal.press("m").expect("MODULE\n", r"malloc +58\.0 MiB")
        terminal.press("Space").expect(r"malloc +61\.0 MiB", r"61\.0 MiB +12 +\+1\.0 MiB .* program$")
        assert program.finish().returncode == 0
        terminal.expect("finished at", r"\+1\.0 MiB .* program$")
        terminal.press("q").expect("restored, status 0")
    assert Recording(path).is_finished() and not Path(f"{path}-wal").exists(), "top must not keep the file open"


def test_a_rate_is_the_change_over_the_time_that_is_shown(finished):
    """A daemon's lock and commits are imitated, so that the times are exact."""
    shutil.copy(finished, "live.db")
    with closing(sqlite3.connect("live.db", isolation_level=None)) as database, open("live.db") as lock:
        database.executescript(f"""
            CREATE TEMP TABLE later AS SELECT * FROM tally_pages; DELETE FROM tally_pages;
            UPDATE processes SET ended_ms = NULL, ending = NULL;
            UPDATE recording SET value = 0 WHERE key = 'finished';
            UPDATE recording SET value = 1000 WHERE key = 'duration_ms';
            UPDATE recording SET value = {int(time.time() + 3600) * 1000} WHERE key = 'committed_unix_ms'""")
        fcntl.flock(lock, fcntl.LOCK_EX)
        with Terminal("live.db", "--by=site", columns=150) as terminal:
            terminal.expect("recording at 1.00 s", "Nothing here is live")
            database.executescript("""BEGIN; INSERT INTO tally_pages SELECT * FROM later;
                                      UPDATE recording SET value = 3000 WHERE key = 'duration_ms'; COMMIT""")
            terminal.expect("rates over 2.00 s", r"\+27\.0 MiB/s +2\.5 calls/s for 27\.0 MiB/s",
                            r"4 +\+4\.0 MiB +\+2\.0 MiB +2\.0 +2\.0 MiB .* cache at")
            database.execute("UPDATE recording SET value = 7000 WHERE key = 'duration_ms'")
            terminal.expect("rates over 6.00 s", r"\+9\.0 MiB/s")
            database.execute("UPDATE recording SET value = 13000 WHERE key = 'duration_ms'")
            terminal.expect("rates over 6.00 s, gains over 12", "no calls", r"4 +\+4\.0 MiB +- +- +- .* cache at")
            os.rename("live.db", "away.db")
            terminal.expect("stalled at", r"1 warning \(w\): .*live\.db", "cache at")
            os.rename("away.db", "live.db")
            terminal.expect("recording at", without="warning")


def test_only_running_processes_count(start, executable):
    program, path = start(executable)
    with Terminal(path, "--by", "process") as terminal:
        program.send("w")
        terminal.expect(r"pid \d+ and 1 more: ", r"malloc +63\.0 MiB", "PSS", r"^ +9\.0 MiB .* pid \d+")
        program.send("x")
        terminal.expect(r"malloc +54\.0 MiB", "RSS", without=r"and 1 more:|\n +9\.0 MiB")


def test_drilling_down_to_the_stack_and_back(finished):
    with Terminal(finished) as terminal:
        terminal.expect("finished at", r"54\.0 MiB +100% .* 5 .* program$", without="GAINED")
        terminal.press("Enter").expect("Module +› program", r"50\.0 MiB +93% .* model at", r"4\.0 MiB +7% .* cache at")
        terminal.press("Down", "Enter").expect("› program › cache at", r"3\.0 MiB +75% .* by_shape at",
                                               r"1\.0 MiB +25% .* by_name at", without="model")
        terminal.press("End", "Enter").expect(r"innermost first.*\n program +cache at.*\n.* by_name at.*\n.* main")
        terminal.press("Escape").expect("Stack of row 2 of 2")
        terminal.press("Left").expect("Heaviest stack of row 2 of 2", "model at")
        terminal.press("BSpace").expect("Module +Site +Python")
        terminal.press("s", ">").expect(r"▼BLOCKS.*\n +4\.0 MiB +4 +80% .* cache at")
        terminal.press("h").expect(r"mmap +7\.0 MiB", "main at", without="cache at")
        terminal.press("?").expect("Keys and columns", "GAINED +the change")


@pytest.mark.tuned
def test_a_line_of_python(start):
    Path("train.py").write_text(SCRIPT)
    _, path = start(sys.executable, "-S", "train.py", mebibytes=20)
    with Terminal(path) as terminal:
        terminal.expect("recording at")
        terminal.press("p").expect(r"PYTHON LINE\n +20\.0 MiB .* step at train\.py:4$")
        terminal.press("f").expect(r"Python +step at \S*train\.py:4\n Python +<module> at \S*train\.py:5")
        terminal.press("a").expect("step at", "_PyEval_EvalFrameDefault")


def test_warnings_and_hostile_names_in_an_ascii_terminal(finished):
    shutil.copy(finished, "copy.db")
    with closing(sqlite3.connect("copy.db")) as database, database:
        database.execute("UPDATE strings SET text = ? WHERE text = 'model'", ["%s\x1b[2J\né"])
        database.execute("INSERT INTO warnings(lost, message) VALUES(1, ?)", ["a long story " * 20 + "ends here"])
    with Terminal("copy.db", "--by=site", env=["LC_ALL=C", "NO_COLOR=1"]) as terminal:
        assert terminal.expect(r"Incomplete\. 1 warning", r"%s\\x1b\[2J\\x0a\?+ at program", "quit").isascii()
        assert not re.search(r"\x1b\[[\d;]*3[1-6]m", terminal.text("-e"))
        terminal.press("w").expect("some records were lost", r"ends\s+here")


def test_any_size_of_terminal(finished):
    with Terminal(finished, "--by=site", "--sort=bytes") as terminal:
        terminal.expect("BLOCKS", "quit")
        for columns, lines, pattern in [(60, 12, r"▼BYTES/s.*\n.*model at"), (20, 3, "Too small"), (5, 2, "^Too s$"),
                                        (200, 50, r"\A(.*\n){49} q quit")]:
            terminal.tmux("resize-window", "-x", columns, "-y", lines)
            terminal.press("NPage", "Home").expect(pattern, without="BLOCKS" if columns < 120 else "Too small")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_terminal_as_it_was(finished, number):
    with Terminal(finished) as terminal:
        terminal.expect("quit")
        os.kill(terminal.top_pid(), number)
        terminal.expect("restored, status", without="MODULE")


def test_it_ends_with_its_terminal_even_under_nohup(finished):
    with Terminal(finished, env=["sh", "-c", 'trap "" HUP; exec "$@"', "sh"]) as terminal:
        terminal.expect("quit")
        pid = terminal.top_pid()
    wait_until(lambda: has_ended(pid))


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw(finished, kind):
    with Terminal(finished, env=[f"TERM={kind}"]) as terminal:
        terminal.expect(f"cannot draw on the terminal type '{kind}'", "restored, status 2")


@pytest.mark.parametrize("arguments, cause", [
    ([], "top needs a terminal"), (["--interval", "1ms"], "too short"), (["--by", "heap"], "cannot group by heap"),
    (["--sort", "size"], "no key 'size'"), (["--heap", "arena"], "no heap called"), (["--json"], "does not apply")])
def test_a_wrong_call(finished, arguments, cause):
    result = run(MEMTRACK, "top", finished, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
