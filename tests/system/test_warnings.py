"""A warning that many processes have is said once, and a gate that could never trip is refused."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from attaching import WRONG_CALL, assert_one_line
from harness import MEMTRACK, Recorder, Recording, output_of, program, run

CHILDREN = 8
GATES = [("leaks", "--fail-on-leak"), ("growth", "--fail-on-growth=1G/s"), ("peak", "--fail-on-peak=1G"),
         ("summary", "--fail-on-leak=1G"), ("rss", "--fail-on-peak=1G"), ("errors", "--fail-on-error")]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """A shell and its children, each of which is two images: before its exec, and after."""
    return Recorder(tmp_path_factory.mktemp("family"))("sh", "-c", f"'{program('leak')}' & " * CHILDREN + "wait")


def warnings_on_screen(family, *rows):
    """With those (pid, message) as its warnings. Every image of the pid gets one, and None means the recording."""
    copy = Recording(shutil.copy(family.path, "copy.db"))
    with closing(sqlite3.connect(copy.path)) as database, database:
        for pid, message in rows:
            if pid:
                database.execute("INSERT INTO warnings SELECT id, pid, 0, ? FROM processes WHERE pid = ?",
                                 (message, pid))
            else:
                database.execute("INSERT INTO warnings(lost, message) VALUES(0, ?)", (message,))
    return re.findall("(?m)^Warning: (.*)", output_of(MEMTRACK, "summary", copy.path))


def pids_of(family):
    return [pid for pid, in family.table("SELECT DISTINCT pid FROM processes ORDER BY id DESC")]


def test_a_few_processes_are_listed_and_many_are_counted(family):
    pids = pids_of(family)
    rows = [*((pid, "it is late") for pid in pids), (pids[0], "it is odd"), (pids[1], "it is odd")]
    assert warnings_on_screen(family, *rows) == [f"each of {CHILDREN + 1} processes, such as pid {pids[0]}: it is late",
                                                 f"each of 2 processes (pids {pids[0]}, {pids[1]}): it is odd"]


def test_figures_that_differ_are_given_as_an_example(family):
    first, second, *_ = pids_of(family)
    assert warnings_on_screen(family, (first, "it stopped after 9.5 s"), (second, "it stopped after 10.1 s")) == [
        f"each of 2 processes, such as pid {first}: it stopped after 9.5 s"]


def test_two_warnings_of_one_process_stay_apart(family):
    first, second, *_ = pids_of(family)
    rows = [(pid, f"libcu{version}.so is odd") for pid in (first, second) for version in (11, 12)]
    assert warnings_on_screen(family, *rows) == [
        f"each of 2 processes (pids {first}, {second}): libcu{version}.so is odd" for version in (11, 12)]


def test_one_process_is_named_with_its_command(family):
    pid = pids_of(family)[0]
    (warning,) = warnings_on_screen(family, (pid, "it is late"))
    assert re.fullmatch(rf"pid {pid} \(.+\): it is late", warning)


def test_what_each_file_of_a_merge_says_is_said_once(family):
    rows = [(None, f"in rank{rank}.db: names are missing") for rank in range(12)]
    assert warnings_on_screen(family, *rows, (None, "the disk is full")) == [
        "in rank0.db: names are missing (and 11 more like it)", "the disk is full"]


@pytest.mark.parametrize("command, gate", GATES)
@pytest.mark.parametrize("option, wrong, right", [("--module", "laek", "leak"), ("--under", "mian", "main"),
                                                  ("--from", "5h", "0s")])
def test_a_gate_behind_a_filter_that_matches_nothing_is_refused(family, command, gate, option, wrong, right):
    assert_one_line(run(MEMTRACK, command, family.path, gate, option, wrong), WRONG_CALL,
                    f"nothing to judge: .*(matches '{wrong}'|begins after the recording)")
    assert run(MEMTRACK, command, family.path, gate, option, right).returncode == (gate == "--fail-on-leak")
