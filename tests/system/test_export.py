"""Each format of memtrack export, as its real reader sees it, against the reports on the same recording."""

import base64
import gzip
import json
import os
import re
import shutil
import socket
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browsing import Page
from harness import BUILD, MEMTRACK, SOURCE, Recorder, Recording, output_of, program, run, tool, wait_until

FORMATS = ["pprof", "folded", "speedscope", "massif", "perfetto"]
SAMPLE_TYPES = {"peak": "peak_space", "live": "inuse_space", "leaked": "leaked_space", "allocated": "alloc_space",
                "calls": "alloc_objects"}
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SPEEDSCOPE = BUILD / "tests/speedscope/packages/node_modules/speedscope/dist/release/index.html"
HOSTILE = "a;b#c\x1b[2J\"\n<script> 7"

# What stays live is in whole KiB, which speedscope shows without rounding.
PROGRAM = """
#include <memtrack.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
void *kept;
void churn(void) { for (int i = 0; i < 500; i++) free(malloc(48)); }
void lose(int count) { for (int i = 0; i < count; i++) malloc(1024); }
void left(void) { lose(60); }
void right(void) { lose(40); }
void hold(void) { kept = malloc(200 << 10); }
void spike(void) { free(malloc(3 << 20)); }
void wipe(void) { volatile char stack[16384]; for (int i = 0; i < 16384; i++) stack[i] = 0; }
int main(void)
{
    if (!fork()) { lose(7); wipe(); exit(0); }
    wait(0);
    churn(), left(), right();
    usleep(30000), memtrack_mark("halfway"), usleep(30000);
    hold(), spike();
    mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    usleep(30000), wipe();
    return 0;
}
"""

SCRIPT = """
def forward():
    return bytearray(50_000_000)
forward()
"""


@pytest.fixture(scope="module", name="recording")
def record_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "program.c").write_text(PROGRAM)
    output_of(*"cc -g -w -fno-builtin program.c -o program -ldl -I".split(), SOURCE / "lib/tracer", cwd=folder)
    return Recorder(folder)("./program", cwd=folder, env={"RANK": 0}, compare=False)


@pytest.fixture(scope="module", name="expected")
def ask_the_reports(recording):
    """Each measure of the heap malloc, by the function that owns it."""
    def by_function(report, key, *arguments, kinds=(None,)):
        totals: Counter = Counter()
        for row in recording.rows(report, "--heap", "malloc", *arguments):
            totals[row["function"]] += row[key] if row.get("kind") in kinds else 0
        return +totals

    findings = ("lost", "indirect", "growing")
    figures = {"peak": by_function("peak", "bytes"), "allocated": by_function("hotspots", "bytes"),
               "calls": by_function("hotspots", "allocs"), "leaked": by_function("leaks", "bytes", kinds=findings),
               "live": by_function("leaks", "bytes", "--all", kinds=(*findings, "possible", "reachable"))}
    assert figures["live"] == {"lose": 107 << 10, "hold": 200 << 10}
    assert figures["peak"]["spike"] == 3 << 20 and figures["calls"]["churn"] == 500 and figures["leaked"]["lose"]
    return figures


@pytest.fixture(scope="module", name="parent")
def find_parent(recording):
    return max(recording.rows("summary"), key=lambda row: row["allocs"])


@pytest.fixture(name="changed")
def change_a_copy(recording):
    def change(*statements):
        shutil.copy(recording.path, "copy.db")
        with closing(sqlite3.connect("copy.db")) as database, database:
            for sql, *parameters in statements:
                database.execute(sql, parameters)
        return Recording("copy.db")
    return change


def export(recording, name, *arguments):
    output_of(MEMTRACK, "export", recording.path, "--format", name, "-o", name, "--force", *arguments)
    return Path(name)


def pprof(path, *arguments):
    return output_of(tool("go", "golang-go"), "tool", "pprof", *arguments, path)


def pprof_top(path, *arguments):
    """Each function's own share, and that with its callees."""
    text = pprof(path, "-top", "-nodefraction=0", "-unit=B", *arguments)
    rows = re.findall(r"(?m)^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)$", text)
    return +Counter({name: int(own) for own, _, name in rows}), {name: int(whole) for _, whole, name in rows}


def folded_stacks(path):
    return [(stack.split(";"), int(value)) for stack, _, value in
            (line.rpartition(" ") for line in path.read_text().splitlines())]


def sum_by_leaf(stacks):
    totals: Counter = Counter()
    for frames, value in stacks:
        totals[frames[-1]] += value
    return totals


def flamegraph(path):
    """The figure in the tooltip of each frame."""
    if not FLAMEGRAPH.exists():
        pytest.skip("flamegraph.pl is missing: apt-get install libdevel-nytprof-perl")
    result = run("perl", FLAMEGRAPH, "--minwidth", 0, path)
    assert (result.returncode, result.stderr) == (0, "")
    totals: Counter = Counter()
    for title in ElementTree.fromstring(result.stdout).iterfind(".//{*}title"):
        ((name, value),) = re.findall(r"^(.*) \(([\d,]+) samples", title.text or "")
        totals[name] += int(value.replace(",", ""))
    return totals


def ms_print(path):
    """The text, the bytes of each snapshot, and the peak's number."""
    text = output_of(tool("ms_print", "valgrind"), "--threshold=0", path, env={"TMPDIR": Path.cwd()})
    rows = re.findall(r"(?m)^ *\d+ +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$", text)
    (peak,) = re.findall(r"(\d+) \(peak\)", text)
    return text, [int(row.replace(",", "")) for row in rows], int(peak)


def counters(path, pid):
    """The points of each track, named as Perfetto names them."""
    tracks: dict = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        for key, value in event["args"].items() if event["ph"] == "C" and event["pid"] == pid else ():
            tracks.setdefault(f"{event['name']} {key}", []).append((event["ts"], value))
    assert all([time for time, _ in points] == sorted(time for time, _ in points) for points in tracks.values())
    return {name: [value for _, value in points] for name, points in tracks.items()}


@pytest.mark.parametrize("measure", SAMPLE_TYPES)
def test_pprof_has_the_figures_of_the_reports(recording, expected, measure):
    path = export(recording, "pprof", "--measure", measure)
    assert pprof_top(path)[0] == expected[measure]
    assert f"Type: {SAMPLE_TYPES[measure]}" in pprof(path, "-top")


def test_pprof_has_callers_lines_and_labels(recording, parent):
    path = export(recording, "pprof", "--measure", "live")
    whole = pprof_top(path)[1]
    assert (whole["left"], whole["right"], whole["main"]) == (60 << 10, 40 << 10, 307 << 10)
    line = next(number for number, text in enumerate(PROGRAM.split("\n"), 1) if "void hold" in text)
    assert re.search(rf"hold \S*program.c:{line}\n", pprof(path, "-top", "-lines"))
    assert pprof_top(path, "-sample_index=inuse_objects")[0] == {"lose": 107, "hold": 1}
    tags = pprof(path, "-tags")
    assert re.search(r"rank: Total.*\n.*100%\): 0\n", tags), "a rank of 0 is kept"
    assert re.search(rf"host: Total.*\n.*100%\): {re.escape(socket.gethostname())}\n", tags)
    assert pprof_top(path, f"-tagfocus=pid=^{parent['pid']}$")[0] == {"lose": 100 << 10, "hold": 200 << 10}


def test_pprof_tells_hosts_and_ranks_apart(changed, parent):
    path = export(changed(("UPDATE processes SET rank = 3, host = 'node7' WHERE pid != ?", parent["pid"])), "pprof")
    assert pprof_top(path, "-tagfocus=rank=^3$")[0] == pprof_top(path, "-tagfocus=host=node7")[0] == {"lose": 7 << 10}


@pytest.mark.parametrize("measure", SAMPLE_TYPES)
def test_folded_has_the_figures_of_the_reports(recording, expected, measure):
    path = export(recording, "folded", "--measure", measure)
    assert sum_by_leaf(folded_stacks(path)) == expected[measure]
    drawn = flamegraph(path)
    assert drawn["all"] == sum(expected[measure].values())
    assert {name: drawn[name] for name in expected[measure]} == expected[measure]


def test_filters_and_heaps(recording, parent):
    def leaves(*arguments):
        return sum_by_leaf(folded_stacks(export(recording, "folded", "--measure", "allocated", *arguments)))

    assert leaves("--under", "left") == {"lose": 60 << 10}
    assert leaves("--from", "halfway") == {"hold": 200 << 10, "spike": 3 << 20}
    assert leaves("--heap", "mmap") == {"main": 1 << 20}
    assert sum(leaves("--pid", parent["pid"]).values()) == parent["bytes"]


def test_light_stacks_lose_only_their_callers(recording, expected):
    result = run(MEMTRACK, "export", recording.path, "--format=folded", "--measure=live", "--top=1", "-o", "short")
    stacks = folded_stacks(Path("short"))
    assert sum_by_leaf(stacks) == expected["live"]
    assert {frames[-1]: frames[-2] for frames, _ in stacks} == {"hold": "main", "lose": "[callers left out]"}
    assert "the callers of 3 light stacks are left out" in result.stderr


def test_lines_of_python_stand_for_the_interpreter(record_once):
    Path("model.py").write_text(SCRIPT)
    recording = record_once(sys.executable, "-S", "model.py", flags=["--no-scan"], compare=False)
    if not recording.table("SELECT 1 FROM addresses WHERE python"):
        pytest.skip("not applicable: this build records no lines of Python")
    frames, _ = max(folded_stacks(export(recording, "folded")), key=lambda stack: stack[1])
    assert frames[-3:-1] == ["<module> at model.py:4", "forward at model.py:3"]
    whole = pprof_top(export(recording, "pprof"))[1]
    assert whole["<module> in model.py"] >= whole["forward in model.py"] >= 50_000_000


def test_speedscope_has_the_figures_of_the_reports(recording, expected):
    document = json.loads(export(recording, "speedscope", "--measure", "calls").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    order = ["calls", "live", "allocated", "peak", "leaked"]
    assert len(document["profiles"]) == len(order)
    for measure, profile in zip(order, document["profiles"]):
        stacks = [[names[frame] for frame in sample] for sample in profile["samples"]]
        assert sum_by_leaf(zip(stacks, profile["weights"])) == expected[measure]
        assert profile["endValue"] == sum(expected[measure].values())


@pytest.mark.slow
def test_speedscope_opens_it(recording, expected):
    if not SPEEDSCOPE.exists():
        pytest.skip("speedscope is missing: make speedscope, which needs npm")
    encoded = base64.b64encode(export(recording, "speedscope", "--measure", "live").read_bytes()).decode()
    Path("load.js").write_text(f"speedscope.loadFileFromBase64('run.json', '{encoded}')")
    with Page().driver as browser:
        browser.get(f"{SPEEDSCOPE.as_uri()}#localProfilePath={Path('load.js').resolve()}&view=sandwich")

        def text():
            return browser.execute_script("return document.body.innerText")

        # A row is a function's share with its callees, its own share, and its name.
        rows = wait_until(lambda: re.findall(r"%\)\s+([\d.]+) KB \(\S+\)\s+([a-z]+)", text()))
        assert {name: float(size) * 1024 for size, name in rows} == expected["live"]
        assert "malloc: live bytes" in text()


def test_massif_has_the_peak_and_the_end(recording, parent):
    text, snapshots, peak = ms_print(export(recording, "massif"))
    assert snapshots[peak] == max(snapshots) == parent["peak_bytes"]
    assert snapshots[-1] == parent["live_bytes"]
    assert re.search(r"\(3,145,728B\) 0x\w+: spike \(program.c:\d+\)\n[| ]*->\S+ \(3,145,728B\) 0x\w+: main", text)
    assert re.search(r"\(102,400B\) 0x\w+: lose .*\n[| ]*->\S+ \(61,440B\) 0x\w+: left", text)


def test_the_children_in_a_massif_tree_add_up(recording):
    def read_node(nodes):
        children, size = map(int, next(nodes))
        assert not children or sum(read_node(nodes) for _ in range(children)) == size
        return size

    text = export(recording, "massif").read_text()
    snapshots = re.findall(r"mem_heap_B=(\d+)\n.*\n.*\nheap_tree=[dp]\w+\n([^#]*)", text)
    assert len(snapshots) > 2
    for size, tree in snapshots:
        nodes = iter(re.findall(r"(?m)^ *n(\d+): (\d+)", tree))
        assert read_node(nodes) == int(size) and not list(nodes)


def test_massif_of_a_window_and_of_a_child(recording, parent):
    assert ms_print(export(recording, "massif", "--to", "halfway", "--pid", parent["pid"]))[1][-1] == 100 << 10
    (child,) = (row for row in recording.rows("summary") if row != parent)
    assert ms_print(export(recording, "massif", "--pid", child["pid"]))[1][-1] == 7 << 10


def test_perfetto_has_the_peak_the_end_and_the_marks(recording, parent):
    path = export(recording, "perfetto")
    tracks = counters(path, parent["pid"])
    assert max(tracks["malloc highest bytes"]) == max(tracks["malloc of program"]) == parent["peak_bytes"]
    assert tracks["malloc live bytes"][-1] == parent["live_bytes"]
    assert tracks["malloc count blocks"][-1] == parent["live_blocks"]
    assert tracks["mmap live bytes"][-1] == 1 << 20
    resident = [rss for rss, in recording.table(f"SELECT rss FROM memory WHERE pid = {parent['pid']} ORDER BY ms")]
    parts = [points for name, points in tracks.items() if name.startswith("RSS in ")]
    assert tracks.get("RSS bytes", []) == list(map(sum, zip(*parts))) == resident
    events = json.loads(path.read_text())["traceEvents"]
    (mark,) = (event for event in events if event["name"] == "halfway")
    assert (mark["ph"], mark["ts"]) == ("i", 1000 * recording.value("SELECT ms FROM marks"))
    assert all(event["ts"] >= mark["ts"] for event in
               json.loads(export(recording, "perfetto", "--from", "halfway").read_text())["traceEvents"]
               if event["ph"] != "M")


def test_perfetto_keeps_processes_with_one_pid_apart(changed):
    events = json.loads(export(changed(("UPDATE processes SET pid = 5",)), "perfetto").read_text())["traceEvents"]
    assert len({event["pid"] for event in events if event["name"] == "process_name"}) == 2


def read_back(path):
    """What a person can see of the file, through its reader."""
    readers = {"pprof": lambda: pprof(path, "-comments") + pprof(path, "-traces"),
               "folded": lambda: " ".join(flamegraph(path)), "massif": lambda: ms_print(path)[0]}
    return readers.get(path.name, lambda: json.dumps(json.loads(path.read_text())))()


@pytest.mark.parametrize("name", FORMATS)
def test_warnings_are_on_standard_error_and_in_the_file(recording, changed, name):
    assert not re.search("incomplete|estimate", read_back(export(recording, name)))
    flawed = changed(("INSERT INTO warnings(lost, message) VALUES(1, 'the tail was lost')",),
                     ("UPDATE processes SET sample_bytes = 4096",))
    result = run(MEMTRACK, "export", flawed.path, "--format", name, "-o", name, "--force")
    assert result.returncode == 0
    assert all(words in result.stderr for words in ("incomplete", "the tail was lost", "estimate"))
    text = read_back(Path(name))
    assert "incomplete" in text and "estimate" in text
    assert "the tail was lost" in text or name == "folded"


@pytest.mark.slow
def test_time_begins_after_the_events_that_were_dropped(record_once):
    recording = record_once(program("long_service"), 1200, flags=["--max-size=2M"], compare=False)
    last_ms, summary = recording.value("SELECT last_ms FROM dropped"), recording.summary()
    for name in "massif", "perfetto":
        result = run(MEMTRACK, "export", recording.path, "--format", name, "-o", name)
        assert "earlier events were dropped" in result.stderr and "earlier events were dropped" in read_back(Path(name))
    _, snapshots, peak = ms_print(Path("massif"))
    assert (snapshots[peak], snapshots[-1]) == (summary["peak_bytes"], summary["live_bytes"])
    times = re.findall(r"time=(\d+)\n.*\n.*\n.*\nheap_tree=[^p]", Path("massif").read_text())
    assert min(map(int, times)) > last_ms
    events = json.loads(Path("perfetto").read_text())["traceEvents"]
    assert min(event["ts"] for event in events if event["name"] == "malloc of") > last_ms * 1000
    result = run(MEMTRACK, "export", recording.path, "--format=pprof", "--from=1ms", "-o", "pprof")
    assert "were dropped" in result.stderr and re.search("incomplete(.|\n)*were dropped", pprof("pprof", "-comments"))


@pytest.mark.parametrize("name", FORMATS)
def test_names_stay_text(changed, expected, name):
    hostile = changed(("UPDATE strings SET text = ? WHERE text = 'spike'", HOSTILE),
                      ("UPDATE processes SET command = ? || CAST(x'ff' AS TEXT), host = ?", HOSTILE, HOSTILE),
                      ("UPDATE marks SET name = ?", HOSTILE))
    path = export(hostile, name)
    text = read_back(path)
    assert "\x1b" not in text and "script" in text
    if name == "folded":
        assert flamegraph(path)["all"] == sum(expected["peak"].values())
        assert len(sum_by_leaf(folded_stacks(path))) == len(expected["peak"])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("nothing", [["--module", "absent"], ["--from", "1h"]])
def test_a_selection_of_nothing_is_explained(recording, name, nothing):
    result = run(MEMTRACK, "export", recording.path, "--format", name, "-o", name, *nothing)
    assert re.search("no module matches|window begins after|no process", result.stderr)
    assert result.returncode == (0 if Path(name).exists() else 2)
    if name != "folded" and result.returncode == 0:
        assert re.search("no module matches|window begins after", read_back(Path(name)))


@pytest.mark.parametrize("arguments, cause", [
    ("-o out", "add --format and one of pprof, folded, speedscope, massif, perfetto"),
    ("--format svg -o out", "'svg' is not a format"),
    ("--format folded", "add -o OUT"),
    ("--format folded --measure rss -o out", "'rss' is not a measure"),
    ("--format massif --measure live -o out", "--measure does not apply"),
    ("--format folded --pid 1 -o out", "no process with pid 1"),
    ("--format folded -o absent/out", "cannot write absent/out: No such file"),
    ("--format folded -o /dev/full", "No space left"),
    ("--format pprof -o /dev/full", "No space left"),
])
def test_a_wrong_call_leaves_no_file(recording, arguments, cause):
    result = run(MEMTRACK, "export", recording.path, *arguments.split())
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert cause in result.stderr
    assert os.listdir() == []


def test_nothing_is_overwritten_by_mistake(changed):
    copy = changed()
    before = copy.path.read_bytes()
    Path("out").write_text("precious")
    command = [MEMTRACK, "export", copy.path, "--format", "pprof", "-o"]
    assert "add --force" in run(*command, "out").stderr
    assert "the recording itself" in run(*command, copy.path, "--force").stderr
    assert "too large" in run("prlimit", "--fsize=300", "sh", "-c", '"$@" 2>&1 | cat >&2', "sh", *command, "out",
                              "--force").stderr
    assert (Path("out").read_text(), copy.path.read_bytes()) == ("precious", before)
    assert sorted(os.listdir()) == ["copy.db", "out"]
    output_of("sh", "-c", '"$@" - | cat >piped', "sh", *command)
    output_of(*command, "out", "--force")
    assert gzip.decompress(Path("out").read_bytes()) == gzip.decompress(Path("piped").read_bytes())
