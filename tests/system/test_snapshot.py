"""The commands snapshot, holders and objects, and what the other commands make of a snapshot."""

import csv
import io
import json
import os
import re
import resource
import signal
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from attaching import WRONG_CALL, Attachment, assert_one_line
from harness import MEMTRACK, MIB, Process, children_of, output_of, run, status_of, tool, wait_until
from snapshotting import Snapshot, Target, snapshot

pytestmark = [pytest.mark.ptrace, pytest.mark.tuned]

SESSIONS = 5000
SESSION_BYTES = 2000
GROWING = f"""
    class Session:
        def __init__(self):
            self.buffer = bytearray({SESSION_BYTES})

    class Pair:
        pass

    SESSIONS = [Session() for _ in range({SESSIONS})]
    DROPPED = bytearray(b"private" * 500_000)
    PAIR = Pair()
    PAIR.left = [bytearray(1000) for _ in range(900)]
    PAIR.right = [bytearray(1000) for _ in range(800)]
    FIRST = [bytearray(b"x" * 1000) for _ in range(2000)]
    SECOND = list(FIRST)
    ready()
    SESSIONS.extend(Session() for _ in range(2 * {SESSIONS}))
    del DROPPED
"""
ALLOCATING_LINE = 5  # of the script that Target.python writes
FRAGMENTED = """
    blocks = [bytearray(b"x" * 4000) for _ in range(10_000)]
    KEPT = blocks[::10]
    del blocks
"""


@pytest.fixture(scope="module", name="pair")
def snapshot_twice(tmp_path_factory):
    """Two files of one process, before and after it grew."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("pair"))
        patch.delenv("COLUMNS", raising=False)
        with Target.python(GROWING, "--password=hunter2") as target:
            before = target.snapshot()
            target.step()
            return before, target.snapshot()


def text_of(*arguments, **options):
    return output_of(MEMTRACK, *arguments, **options)


def run_suggestions(text):
    suggestions = re.findall(r"memtrack ([a-z]+ /.*)", text)
    assert suggestions
    for suggestion in suggestions:
        text_of(*suggestion.split())


def test_it_prints_the_holders_and_what_to_run_next(pair):
    text = pair[0].result.stdout
    assert re.search(r"RETAINED +HOLDER +WHAT\n *[\d.]+ MiB +__main__\.SESSIONS \(list\) +5,000 Session", text)
    assert re.search(r"shared by __main__.FIRST and __main__.SECOND .*2,000 ", text)
    assert re.search(r"Understood >?\d+% of the [\d.]+ MiB of anonymous RSS", text)
    assert text == text_of("holders", pair[0].path)
    run_suggestions(text)


def test_the_answer_fits_a_narrow_screen_with_its_paths_whole(pair):
    lines = text_of("holders", pair[0].path.name, cwd=pair[0].path.parent, env={"COLUMNS": 60}).splitlines()
    assert max(map(len, lines)) <= 60 and len(lines) <= 32
    assert any("__main__.SESSIONS (list)" in line for line in lines)


def test_a_long_path_takes_a_line_of_its_own(pair):
    lines = text_of("holders", pair[0].path, env={"COLUMNS": 70}).splitlines()
    (number,) = (number for number, line in enumerate(lines) if line.endswith("__main__.FIRST and __main__.SECOND"))
    (titles,) = (line for line in lines if line.endswith("WHAT"))
    assert lines[number + 1].startswith(" " * titles.index("WHAT") + "2,000 ")


def test_json_csv_and_sql_agree(pair):
    before, _ = pair
    row = before.holder("__main__.SESSIONS")
    assert (row["type"], row["kind"], row["file"], row["line"]) == ("list", "reachable", None, None)
    assert SESSIONS * SESSION_BYTES < row["retained_bytes"] < SESSIONS * (SESSION_BYTES + 500)
    assert {content["type"]: content["count"] for content in row["contents"]}["Session"] == SESSIONS
    assert before.objects("Session")["count"] == SESSIONS
    first = next(csv.DictReader(io.StringIO(text_of("holders", before.path, "--csv"))))
    assert (first["path"], int(first["retained_bytes"])) == (row["path"], row["retained_bytes"])
    assert before.table("SELECT pid, retained_bytes, count FROM holders JOIN holder_contents AS content"
                        " USING (process_id, pid, snapshot, holder) WHERE path = '__main__.SESSIONS'"
                        " AND content.type = 'Session'") == [(row["pid"], row["retained_bytes"], SESSIONS)]
    assert before.table("SELECT type_module, count FROM objects WHERE type = 'Session'") == [("__main__", SESSIONS)]
    report = before.report("holders", "--top", 1)
    assert (len(report["rows"]), report["omitted_rows"]) == (1, len(before.holders()) - 1)


def test_depth_opens_holders(pair):
    rows = pair[0].holders("--depth", 0)
    assert [row for row in rows if row["depth"] == 1] == pair[0].holders()
    assert len(rows) == pair[0].value("SELECT count(*) FROM holders") > len(pair[0].holders())
    around: list[dict] = []
    for row in rows:
        around[row["depth"] - 1:] = [row]
        if row["depth"] > 1:
            assert row["parent"] == around[-2]["path"] and row["retained_bytes"] <= around[-2]["retained_bytes"]


def test_the_file_is_private_and_has_neither_secrets_nor_data(pair):
    contents = pair[0].path.read_bytes()
    assert b"hunter2" not in contents and b"privateprivate" not in contents
    assert pair[0].summary()["command"].endswith("--password=***")
    assert stat.S_IMODE(pair[0].path.stat().st_mode) == 0o600


@pytest.mark.parametrize("report", ["summary", "rss", "leaks", "peak", "hotspots", "growth", "modules", "errors"])
def test_other_reports_point_at_the_holders(pair, report):
    assert f"memtrack holders {pair[0].path}" in text_of(report, pair[0].path)
    assert pair[0].report(report)["complete"]


def assert_shows_the_growth(holders, holder_key, objects, count_key):
    changes = {row["path"]: row[holder_key] for row in holders}
    assert holders[0]["path"] == "__main__.SESSIONS"
    assert 2 * SESSIONS * SESSION_BYTES < changes["__main__.SESSIONS"] < 2 * SESSIONS * (SESSION_BYTES + 500)
    assert changes["__main__.DROPPED"] < -3_000_000
    assert not [path for path in changes if "PAIR" in path]
    assert [row[count_key] for row in objects if row["type"] == "Session"] == [2 * SESSIONS]


def test_diff_compares_two_files_by_path_and_by_type(pair):
    before, after = pair
    rows = before.rows("diff", after.path)
    by_path, by_type = ([row for row in rows if row["by"] == by] for by in ("path", "type"))
    assert_shows_the_growth(by_path, "bytes_delta", by_type, "blocks_delta")
    assert before.rows("diff", after.path, "--by", "type") == by_type
    assert before.rows("diff", before.path) == before.rows("diff", after.path, "--by", "site") == []
    assert re.search(r"\+[\d.]+ MiB .*SESSIONS \(list\) +\+10,000 Session", text_of("diff", before.path, after.path))


def test_merged_snapshots_are_one_process_over_time(pair):
    text_of("merge", "-o", "both.db", *(side.path for side in reversed(pair)))
    both = Snapshot("both.db")
    assert both.objects("Session")["count"] == 3 * SESSIONS
    assert_shows_the_growth(both.holders("--from", 0), "retained_bytes", both.rows("objects", "--from", 0), "count")
    assert "needs two snapshots" in text_of("holders", pair[0].path, "--from", 0)


def test_names_stay_text_and_damage_is_reported(pair):
    Path("copy.db").write_bytes(pair[0].path.read_bytes())
    with closing(sqlite3.connect("copy.db", isolation_level=None)) as database:
        for table, column in (("holders", "path"), ("shared_by", "path"), ("holder_contents", "type"),
                              ("objects", "type"), ("snapshots", "notes")):
            database.execute(f"UPDATE {table} SET {column} = ?", ["=cmd\x1b[2J"])
        for report in ("holders", "objects"):
            assert "\x1b" not in text_of(report, "copy.db")
            assert ",'=cmd" in text_of(report, "copy.db", "--csv")
        database.execute("UPDATE holders SET parent = holder")
    assert_one_line(run(MEMTRACK, "holders", "copy.db"), WRONG_CALL, "damaged")


def test_rss_shows_fragmentation_with_and_without_a_recording():
    with Target.python(FRAGMENTED) as target:
        taken = target.snapshot()
        rss = int(status_of(target.pid)["VmRSS"].split()[0]) * 1024
        with Attachment(target.pid) as attachment:
            text_of("snapshot", target.pid)
            attached = attachment.interrupt()
    parts = {row["part"]: row["bytes"] for row in taken.rows("rss")}
    assert 30 * MIB < parts["allocator_free"] < 40 * MIB and 4 * MIB < parts["heap_live"] < 15 * MIB
    assert abs(sum(parts.values()) - rss) < MIB
    assert "it is free, but allocators keep it" in taken.result.stdout
    (earlier,) = (row for row in attached.rows("rss") if row["part"] == "earlier")
    assert 30 * MIB < earlier["free_bytes"] < 40 * MIB and 4 * MIB < earlier["live_bytes"] < 15 * MIB
    assert f"memtrack holders {attached.path}" in text_of("rss", attached.path)


def test_a_recorded_process_gets_it_in_its_recording(record_once):
    with Target.python(GROWING, prefix=record_once.prefix()) as target:
        recording = Snapshot(record_once.path)
        pid = wait_until(lambda: recording.table("SELECT pid FROM processes"))[0][0]
        text_of("mark", "before", recording.path)
        assert "5,000 Session" in text_of("snapshot", pid)
        target.step()
        text_of("mark", "after", recording.path)
        text = text_of("snapshot", pid)
        assert "15,000 Session" in text and f".py:{ALLOCATING_LINE}" in text
        apart = snapshot(pid)
        assert target.finish().returncode == 0
    assert not list(Path().glob("memtrack.*"))
    assert apart.objects("Session")["count"] == 3 * SESSIONS
    assert apart.value("SELECT memtrack FROM memory") > 0
    assert recording.value("SELECT count(*) FROM snapshots WHERE reason = 'requested'") == 2
    text_of("merge", "-o", "merged.db", recording.path)
    for file in (recording, Snapshot("merged.db")):
        row = file.holder("__main__.SESSIONS", "--heap", "malloc")
        assert (Path(row["file"]).name, row["line"]) == (Path(target.child.args[-1]).name, ALLOCATING_LINE)
    window = ("--from", "before", "--to", "after")
    assert recording.holders(*window)[0]["path"] == "__main__.SESSIONS"
    assert recording.rows("diff", *window, "--by", "path")[0]["path"] == "__main__.SESSIONS"
    assert recording.holders("--under", "no_such_function") == []


def test_the_default_name_and_force():
    with Target("sh", "-c", "echo ready; read line") as target:
        path = Path(f"memtrack.sh.{target.pid}.db")
        assert json.loads(text_of("snapshot", target.pid, "--json"))["snapshots"][0]["pid"] == target.pid
        first = path.stat().st_ino
        assert_one_line(run(MEMTRACK, "snapshot", target.pid), WRONG_CALL, "already exists.*--force")
        text_of("snapshot", target.pid, "--force")
        assert path.stat().st_ino != first
        text_of("snapshot", target.pid, "-o", "%p.db")
    assert set(os.listdir()) == {path.name, f"{target.pid}.db"}


def test_children():
    with Target("sh", "-c", "exec 3<&0; cat <&3 & echo ready; read line") as target:
        (child,) = children_of(target.pid)
        wait_until(lambda: status_of(child)["Name"] == "cat")
        assert [row["pid"] for row in target.snapshot().rows("summary")] == [target.pid]
        taken = target.snapshot("--children")
    assert [(row["pid"], row["origin"]) for row in taken.rows("summary")] == [
        (target.pid, "snapshot"), (child, "snapshot")]
    assert {row["pid"] for row in taken.rows("objects", "--pid", child)} == {child}


def test_stop_and_a_core_file_give_the_same_answer():
    with Target.python(GROWING) as target:
        still = target.snapshot("--stop")
        output_of(tool("gcore", "gdb"), "-o", "core", target.pid)
        assert target.finish().returncode == 0
    core = f"core.{target.pid}"
    assert_one_line(run(MEMTRACK, "snapshot", core, "-o", core, "--force"), WRONG_CALL, "core file itself")
    text_of("snapshot", core)
    dumped = Snapshot(f"memtrack.core.{target.pid}.db")
    assert still.totals()["still"] and dumped.totals()["still"]
    assert dumped.holder("__main__.SESSIONS")["contents"] == still.holder("__main__.SESSIONS")["contents"]
    assert "python" in dumped.summary()["command"]


def test_refusals_leave_no_file():
    Path("text").write_text("no core")
    with Target("sh", "-c", "echo ready; read line") as target:
        for arguments, cause in ((["2147483647"], "no such process"), (["0"], "not a process id"),
                                 (["missing"], "neither a pid nor a file"), (["text"], "core file"),
                                 (["text", "--children"], "one process"),
                                 ([target.pid, "-o", "missing/out.db"], "cannot write"),
                                 ([target.pid, "-o", "%x"], "means nothing")):
            assert_one_line(run(MEMTRACK, "snapshot", *arguments), WRONG_CALL, cause)
    assert os.listdir() == ["text"]


def test_a_failed_write_does_not_lose_the_answer():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384))
    with Target.python(GROWING) as target:
        result = run(MEMTRACK, "snapshot", target.pid, preexec_fn=limit_files)
    assert result.returncode == WRONG_CALL and "was not saved" in result.stderr
    assert "__main__.SESSIONS" in result.stdout and "memtrack " not in result.stdout
    assert not list(Path().glob("memtrack.*"))


def test_ctrl_c_lets_the_process_go_on_and_leaves_no_file():
    with Target.python("KEPT = list(range(2_000_000))") as target:
        with Process(MEMTRACK, "snapshot", target.pid, "--stop") as reader:
            wait_until(lambda: status_of(target.pid)["State"].startswith("t"))
            assert Path(f"/proc/{reader.pid}/oom_score_adj").read_text() == "1000\n"
            os.killpg(reader.pid, signal.SIGINT)
            assert reader.wait().returncode == -signal.SIGINT
        assert target.finish().returncode == 0
    assert not list(Path().glob("memtrack.*"))
