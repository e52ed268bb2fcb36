"""The reports of memtrack, on the recording of a program whose allocations are known."""

import csv
import io
import json
import os
import pty
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, MEMTRACK, Recorder, output_of, run, tool

REPORTS = [["summary"], ["hotspots"], ["leaks"], ["peak"], ["modules"], ["sql", "SELECT * FROM sites"]]
HOSTILE = "=cmd\x1b[2J\"\n,\u009b\udcff"

PLUGIN = """
#include <cstdlib>
#include <vector>
std::vector<char> *kept;
extern "C" void plugin_leak()
{
    (kept = new std::vector<char>)->resize(7000); // vector
}
"""

PROGRAM = """
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
void *pool_get(size_t size) { return malloc(size); }
void churn(void) { for (int i = 0; i < 1000; i++) free(malloc(48)); }
void spike(void) { free(malloc(1000000)); }
void early(void) { for (int i = 0; i < 10; i++) pool_get(100); }
void late(void) { for (int i = 0; i < 3; i++) malloc(20000); }
void map(void) { mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
int main(int count, char **arguments)
{
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "plugin_leak"))();
    dlclose(plugin);
    churn(), spike(), early(), map();
    usleep(20000);
    late();
    return 3;
}
"""


def memtrack(*arguments, **options):
    return run(MEMTRACK, *arguments, **options)


def output(*arguments, **options):
    return output_of(MEMTRACK, *arguments, **options)


def rows(*arguments, **options):
    return json.loads(output(*arguments, "--json", **options))["rows"]


def by_function(command, recording, *arguments, **options):
    listed = rows(command, recording, "--top", 0, "--module", "program", *arguments, **options)
    return {row["function"]: row for row in listed}


def change(recording, sql, *parameters):
    with closing(sqlite3.connect(recording)) as database, database:
        database.execute(sql, parameters)


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr


@pytest.fixture(scope="module", name="recording")
def record_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    (folder / "plugin.cc").write_text(PLUGIN)
    (folder / "program.c").write_text(PROGRAM)
    output_of(*"c++ -g -O2 -shared -fPIC plugin.cc -o plugin.so".split(), cwd=folder)
    output_of(*"cc -g -w -fno-builtin program.c -o program -ldl".split(), cwd=folder)
    return Recorder(folder)("./program", "./plugin.so", HOSTILE, flags=["--no-scan"], status=3, cwd=folder).path


@pytest.fixture(name="copy")
def copy_recording(recording, tmp_path):
    return Path(shutil.copy(recording, tmp_path / "copy.db"))


def test_hotspots_count_calls_and_sizes(recording):
    first = rows("hotspots", recording)[0]
    assert (first["module"], first["function"], first["allocs"], first["bytes"]) == ("program", "churn", 1000, 48000)
    assert first["sizes"] == [{"max_bytes": 64, "allocs": 1000}]
    assert [frame["function"] for frame in first["stack"][:2]] == ["churn", "main"]
    assert set(first["stack"][0]) >= {"module", "function", "file", "line", "inlined", "python"}
    assert rows("hotspots", recording, "--heap", "malloc", "--sort", "bytes")[0]["function"] == "spike"


def test_leaks_blame_the_line_past_the_container(recording):
    (leak,) = rows("leaks", recording, "--module", "plugin")
    line = next(number for number, text in enumerate(PLUGIN.split("\n"), 1) if "// vector" in text)
    assert (leak["function"], Path(leak["file"]).name, leak["line"]) == ("plugin_leak", "plugin.cc", line)
    assert (leak["blocks"], leak["kind"]) == (2, "unscanned")
    assert "not proven leaks" in output("leaks", recording, "--by", "site")


def test_peak_is_each_heaps_own(recording):
    peak = by_function("peak", recording)
    assert {name: (row["heap"], row["bytes"]) for name, row in peak.items()} == {
        "spike": ("malloc", 1000000),
        "map": ("mmap", 1 << 20),
    }


@pytest.mark.parametrize("grouping", ["site", "module", "function", "stack", "thread", "heap", "process"])
@pytest.mark.parametrize("window", [[], ["--from", "0"]])
def test_every_grouping_adds_up_to_the_daemons_counters(recording, grouping, window):
    (heap,) = rows("sql", recording, "SELECT * FROM heaps WHERE heap = 'malloc'")
    for command, key, counter in (
        ("hotspots", "allocs", "allocs"),
        ("leaks", "blocks", "live_blocks"),
        ("peak", "bytes", "peak_bytes"),
    ):
        everything = ["--all"] if command == "leaks" else ["--top", "0"]
        listed = rows(command, recording, "--by", grouping, *everything, *window)
        assert sum(row[key] for row in listed if row["heap"] == "malloc") == heap[counter]


def test_summary_and_the_tables_agree(recording):
    (summary,) = rows("summary", recording)
    assert (summary["exit_code"], summary["signal"]) == (3, None)
    for sql in (
        "SELECT allocs, bytes, live_bytes FROM heaps",
        "SELECT sum(allocs), sum(bytes), sum(live_bytes) FROM sites",
        "SELECT count(*), sum(size), sum(size * (freed_ms IS NULL)) FROM allocations",
    ):
        (row,) = rows("sql", recording, sql + " WHERE heap = 'malloc'")
        assert list(row.values()) == [summary["allocs"], summary["bytes"], summary["live_bytes"]]


def test_every_report_honours_a_window(copy):
    (first,) = rows("sql", copy, "SELECT min(allocated_ms) AS ms FROM allocations WHERE size = 20000")
    change(copy, "INSERT INTO marks(name, ms) VALUES('warm', ?)", first["ms"])
    assert set(by_function("hotspots", copy, "--from", "warm")) == {"late"}
    assert set(by_function("leaks", copy, "--to", f"{first['ms']}ms")) == {"pool_get", "map"}
    assert set(by_function("peak", copy, "--from", "warm", "--heap", "malloc")) == {"pool_get", "late"}
    for command in ("summary", "modules"):
        assert [row["bytes"] for row in rows(command, copy, "--from", "warm", "--module", "program")] == [60000]


def test_under_looks_at_the_whole_stack(recording):
    assert set(by_function("hotspots", recording, "--under", "earl?")) == {"pool_get"}
    report = json.loads(output("leaks", recording, "--under", "erly", "--json"))
    assert report["rows"] == [] and report["complete"] and "erly" in report["warnings"][-1]


def test_modules_say_who_opened_them(recording):
    modules = {row["module"]: row for row in rows("modules", recording)}
    assert (modules["plugin.so"]["opener_function"], modules["plugin.so"]["allocs"]) == ("main", 2)
    assert modules["plugin.so"]["unloaded_ms"] >= modules["plugin.so"]["loaded_ms"]
    assert (modules["program"]["opener_function"], modules["program"]["unloaded_ms"]) == (None, None)


def test_users_add_wrappers_in_three_ways(recording, tmp_path):
    rules = tmp_path / "memtrack" / "wrappers.txt"
    rules.parent.mkdir()
    rules.write_bytes(b"\xef\xbb\xbf\r\n  function pool_* \r\n")
    assert by_function("leaks", recording, "--wrappers", rules)["early"]["blocks"] == 10
    assert "early" in by_function("leaks", recording, env={"MEMTRACK_WRAPPERS": str(rules)})
    assert "early" in by_function("leaks", recording, env={"XDG_CONFIG_HOME": str(tmp_path)})
    rules.write_text("\npool_get\n")
    assert_refused(memtrack("leaks", recording, "--wrappers", rules), "wrappers.txt:2")


def test_every_format_says_what_it_left_out(recording):
    omitted = len(rows("leaks", recording, "--all", "--heap", "malloc")) - 1
    top = ("leaks", recording, "--top", 1, "--heap", "malloc")
    assert json.loads(output(*top, "--json"))["omitted_rows"] == omitted
    assert f"{omitted} more rows" in memtrack(*top, "--csv").stderr
    assert f"Not shown: {omitted} more rows" in output(*top, "--by", "site")


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report[0])
def test_csv_holds_what_json_does(recording, report):
    arguments = (report[0], recording, *report[1:])
    table = list(csv.DictReader(io.StringIO(output(*arguments, "--csv"))))
    expected = rows(*arguments)
    assert list(table[0]) == [key for key in expected[0] if key != "heaps"]
    assert [int(row["bytes"]) for row in table] == [row["bytes"] for row in expected]


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report[0])
def test_warnings_and_hostile_names_reach_every_format_as_text(copy, report):
    change(copy, "INSERT INTO warnings SELECT id, pid, 1, 'a tail was lost' FROM processes")
    change(copy, "UPDATE strings SET text = CAST(? AS TEXT) WHERE text = 'late'", os.fsencode(HOSTILE))
    arguments = (report[0], copy, *report[1:])
    for form in ((), ("--csv",), ("--json",)):
        result = memtrack(*arguments, *form)
        assert "a tail was lost" in result.stdout + result.stderr
        assert (result.stdout + result.stderr).replace("\n", "").isprintable()
    document = json.loads(result.stdout)
    assert (document["format"], document["complete"]) == (1, False)
    assert document["warnings"][0].startswith("pid ") and "./program" in document["warnings"][0]


def test_values_keep_their_meaning(recording):
    sql = "SELECT 9007199254740993 AS n, -1 AS n, 0.1 AS r, '=1,\"' AS t, x'00ff' AS b, NULL AS z"
    assert rows("sql", recording, sql) == [{"n": 2**53 + 1, "n:2": -1, "r": 0.1, "t": '=1,"', "b": "00ff", "z": None}]
    assert output("sql", recording, sql, "--csv").splitlines()[1] == '9007199254740993,-1,0.1,"\'=1,""",00ff,'


@pytest.mark.parametrize("report", REPORTS[:-1], ids=lambda report: report[0])
def test_text_fits_the_terminal(recording, report):
    text = output(*report, recording.name, cwd=recording.parent, env={"COLUMNS": "72"})
    assert max(map(len, text.splitlines())) <= 72
    assert "memtrack " in text.splitlines()[-1]


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal_unless_refused(recording, no_colour):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as screen:
        output("summary", recording, stdout=screen, env={"NO_COLOR": no_colour, "TERM": "xterm"})
        assert (b"\x1b[" in terminal.readline()) == (not no_colour)


def test_the_newest_recording_is_the_default(recording, tmp_path):
    assert_refused(memtrack("summary", cwd=tmp_path), "memtrack.*.db")
    for name, time in (("memtrack.a.1.db", 1), ("memtrack.b.2.db", 3), ("memtrack.c.3.db", 2)):
        os.utime(shutil.copy(recording, tmp_path / name), (time, time))
    result = memtrack("sql", "SELECT 1", cwd=tmp_path)
    assert result.returncode == 0 and "memtrack.b.2.db" in result.stderr


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("some notes"), "not a memtrack recording"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "truncated"),
        (lambda path: change(path, "PRAGMA application_id = 0"), "not a memtrack recording"),
        (lambda path: change(path, "PRAGMA user_version = 99"), "format 99"),
        (lambda path: change(path, "UPDATE tally_pages SET data = x'00'"), "damaged"),
    ],
)
def test_an_unreadable_file_gets_one_line(copy, spoil, cause):
    spoil(copy)
    assert_refused(memtrack("leaks", copy, "--json"), cause)
    assert_refused(memtrack("sql", copy, "SELECT * FROM allocations", "--json"), cause)


@pytest.mark.parametrize(
    "command, arguments, cause",
    [
        ("leeks", [], "leeks"),
        ("leaks", ["--jsno"], "--jsno"),
        ("leaks", ["--top"], "needs a value"),
        ("leaks", ["--top", "-1"], "'-1'"),
        ("leaks", ["--json", "--csv"], "one format"),
        ("leaks", ["--sort", "name"], "bytes, blocks"),
        ("leaks", ["--pid", "2147483647"], "no process"),
        ("leaks", ["--heap", "stack"], "no heap"),
        ("leaks", ["--from", "warm"], "'warm'"),
        ("leaks", ["--from", "2s", "--to", "1s"], "before it begins"),
        ("leaks", ["other.db"], "other.db"),
        ("summary", ["--by", "site"], "always by process"),
        ("sql", ["SELECT 1", "--pid", "1"], "does not apply"),
        ("sql", ["SELECT nonsense"], "no such column"),
        ("sql", ["DELETE FROM sites"], "read-only"),
    ],
)
def test_a_wrong_call_gets_one_line(recording, command, arguments, cause):
    assert_refused(memtrack(command, recording, *arguments), cause)


def test_a_failed_write_is_an_error(recording):
    with open("/dev/full", "w") as full:
        assert_refused(memtrack("leaks", recording, stdout=full), "standard output")


def test_help_and_version():
    assert output("--version").startswith("memtrack ")
    for command, *_ in REPORTS:
        assert command in output("--help")
        assert f"Examples:\n  memtrack {command} " in output(command, "--help")


def test_the_stock_shell_loads_the_extension(recording):
    sql = "SELECT count(*) FROM live_blocks JOIN stack_frames USING (stack_id) WHERE function = 'early'"
    assert output_of(tool("sqlite3", "sqlite3"), recording, f".load '{BUILD}/memtrack-sqlite'", sql) == "10\n"
