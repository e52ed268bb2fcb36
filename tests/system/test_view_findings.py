"""The viewer, the saved page and top give the findings of memtrack leaks, and the page leads on from each."""

import importlib.util
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from browsing import size, viewing
from harness import MEMTRACK, MIB, Recorder, output_of, program
from test_top import Terminal

pytest_plugins = ["view_fixtures"]

MARKUP = "</script><img src=x onerror=alert(1)>%s\x1b[2J"

# One cache stops growing, one goes on, and a request fails.
SERVICE = f"""import time
filled, sessions = [], []
for step in range(150):
    if 30 <= step < 100:
        filled.append(bytearray(1 << 20))
    sessions.append(b"x" * (1 << 20))  # {MARKUP}
    scratch = [bytearray(1000) for _ in range(20)]
    time.sleep(0.015)
try:
    bytearray(1 << 50)
except MemoryError:
    bytearray(9 << 20)
"""

# One line takes memory from malloc both by itself and through PyTorch's pool, and the interpreter frees it at exit.
TRAINING = """import time, torch
kept = []
for step in range(100):
    kept.append((torch.ones(1 << 18), bytearray(1 << 17)))
    scratch = [bytearray(1000) for _ in range(3000)]
    time.sleep(0.015)
"""


def record_script(tmp_path_factory, source, *options):
    folder = tmp_path_factory.mktemp("findings")
    (folder / "app.py").write_text(source)
    return Recorder(folder)(sys.executable, *options, "app.py", compare=False, cwd=folder)


@pytest.fixture(scope="module", name="service")
def record_service(tmp_path_factory):
    return record_script(tmp_path_factory, SERVICE, "-S")


@pytest.fixture(scope="module", name="training")
def record_training(tmp_path_factory):
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is missing: apt-get install python3-torch")
    return record_script(tmp_path_factory, TRAINING)


@pytest.fixture(scope="module", name="clean")
def record_clean(tmp_path_factory):
    return Recorder(tmp_path_factory.mktemp("clean"))("true")


@pytest.fixture(scope="module", name="saved_service")
def save_service(service):
    return save(service)


def save(recording):
    path = recording.path.with_suffix(".html")
    if not path.exists():
        output_of(MEMTRACK, "export", recording.path, "--format", "html", "-o", path)
    return path.as_uri()


def squeeze(text):
    """Each front end breaks lines in its own places."""
    return re.sub(r"\s", "", text)


def assert_tells(text, recording):
    """All of the JSON's findings are in the text in their order, and so is each sentence of the terminal's screen."""
    report = recording.report("leaks")
    rest = squeeze(text)
    for finding in report["findings"]:
        place = finding["line"] and f"{finding['file']}:{finding['line']}"
        for part in filter(None, (finding["summary"], place, finding["source"], finding["what"])):
            _, found, rest = rest.partition(squeeze(part.replace("\x1b", r"\x1b")))
            assert found, (part, text)
        assert all(squeeze(part) in squeeze(text) for part in (finding["module"] or "", *finding["advice"]))
    assert bool(report["findings"]) != bool(report["verdict"])
    lines = output_of(MEMTRACK, "leaks", recording.path, "--top", 0).splitlines()[1:]
    sentences = [line for line in lines if not re.search(f"^Warning|: memtrack .*{recording.path.name}", line)]
    assert any(sentences) and [line for line in sentences if squeeze(line) not in squeeze(text)] == []


@pytest.mark.parametrize("name", ["job", "clean", pytest.param("service", marks=pytest.mark.tuned)])
def test_all_front_ends_agree_with_leaks(page, request, name):
    recording = request.getfixturevalue(name)
    report = recording.report("leaks")
    headlines = [f"{finding['summary']}." for finding in report["findings"]]
    first = report["verdict"] or headlines[0]
    with viewing(recording.path) as server:
        for address in (server.url, save(recording)):
            page.open(address)
            assert page.texts(".headline") == headlines and page.text(".verdict") == first
            assert_tells(page.text("#verdicts"), recording)
            assert not page.texts("img, main script")
    with Terminal(recording.path, columns=200, lines=70) as terminal:
        terminal.expect(re.escape(first))
        assert_tells(terminal.press("l").expect("─ Findings ─", "Esc back").split("─ Findings ─")[1], recording)


@pytest.mark.tuned
def test_a_click_leads_to_the_stacks_of_that_finding(page, service, saved_service):
    findings = {finding["kind"]: finding for finding in service.report("leaks")["findings"]}
    with viewing(service.path) as server:
        for address in (server.url, saved_service):
            page.open(address)
            assert page.text(".finding[data-kind=growing] .source").endswith(MARKUP.replace("\x1b", r"\x1b"))
            for kind, line in (("grew", 5), ("growing", 6)):
                page.click(f".finding[data-kind={kind}] dl")
                assert findings[kind]["line"] == line and list(page.frames(".match")) == [f"<module> at app.py:{line}"]
                matched = float(re.findall(r"([\d.]+) MiB", page.text("#flame mark"))[0]) * MIB
                assert matched == pytest.approx(findings[kind]["bytes"], rel=0.15)
                assert f"<module> at app.py:{line}" in page.texts(".site .name") and page.focus() == "graph"


@pytest.mark.tuned
def test_a_sampled_heap_is_marked_as_estimated(page, saved_service):
    page.open(saved_service, heap="malloc")
    assert page.texts("#badges .tag") == ["saved"]
    page.choose("#heap", "python")
    assert page.texts("#badges .tag") == ["saved", "estimated"]


@pytest.mark.tuned
def test_a_finding_without_blocks_leads_to_resident_memory_and_has_its_stack(page, saved_service):
    with page.width(1280):
        page.open(saved_service)
        assert "<module>" in page.texts(".finding[data-kind=out_of_memory] .stack code")
        page.press(".finding[data-kind=out_of_memory] button", "ENTER")
        assert page.focus() == "rss" and page.is_in_view("#rss") and "RSS " in page.text("#rss")


@pytest.mark.tuned
def test_a_search_for_a_line_is_not_one_for_all_that_begin_so(page, service, saved_service):
    with viewing(service.path) as server:
        for address in (server.url, saved_service):
            page.open(address, measure="allocated", search="app.py:12")
            assert list(page.frames(".match")) == ["<module> at app.py:12"]
            page.open(address, measure="allocated", search="app.py:1")
            assert not page.frames(".match") and not re.search(r"MiB .* matches", page.text("#flame mark"))


def test_top_has_the_line_and_its_text_in_its_heading(job):
    first = job.report("leaks")["findings"][0]
    with Terminal(job.path, columns=200) as terminal:
        terminal.expect(rf"^ {re.escape(first['summary'])}\.  l: .*\n log_loss at \S*epochs\.c:{first['line']}"
                        rf" *{re.escape(first['source'] or '')}$", "l findings")


def test_top_follows_the_findings_to_the_end(record_once):
    with record_once.start(program("epochs")) as process:
        process.expect("waiting")
        with Terminal(record_once.path) as terminal:
            terminal.expect("recording at", "too early to say|keeps growing", without="is lost")
            terminal.press("l").expect("Findings up to", "not searched for lost blocks")
            assert process.finish().returncode == 0
            terminal.expect("finished at", r"1\. +[\d.]+ KiB is lost", without="Findings up to|not searched")


@pytest.mark.tuned
@pytest.mark.slow
class TestAPoolInsideMalloc:
    @pytest.fixture(scope="class", name="address")
    def serve(self, training):
        with viewing(training.path) as server:
            yield server.url

    @pytest.mark.parametrize("heap", [{}, {"heap": "malloc"}], ids=["as it opens", "malloc"])
    def test_the_command_gives_the_same_total(self, page, address, heap):
        page.open(address, **heap)
        command = shlex.split(page.text("#command"))[1:]
        assert json.loads(output_of(MEMTRACK, *command, "--json"))["totals"]["growing"]["bytes"] > 90 * MIB
        assert f"{page.text('#flame-total')} in " in output_of(MEMTRACK, *command).splitlines()[1]

    def test_a_line_of_python_has_one_row(self, page, address, training):
        rows = [row for row in training.rows("leaks", "--by", "python", "--heap", "malloc")
                if row["line"] == 4 and row["kind"] == "growing" and Path(row["file"]).name == "app.py"]
        assert {row["pool"] for row in rows} == {None, "torch"}
        page.open(address, heap="malloc", by="python")
        assert page.texts(".site .name").count("<module> at app.py:4") == 1
        assert page.texts("[data-column=leaked]")[0] == size(sum(row["bytes"] for row in rows))
        page.click(".site button")
        assert len(page.texts(".opened")) == 1

    def test_lines_in_files_of_one_name_are_told_apart(self, page, address):
        page.open(address, heap="malloc", by="python", measure="calls")
        page.click("[data-key=length]")
        names, keys = page.texts(".site .name"), page.each(".site button", "it.dataset.key")
        assert len(set(names)) == len(set(keys)) == len(names)

    def test_the_difference_over_the_whole_run_ends_before_the_exit(self, page, address):
        page.open(address, heap="malloc", by="python", measure="change")
        assert page.texts(".site .name")[0] == "<module> at app.py:4"
        assert "until the program began to exit" in page.text("#flame .summary")
        rows = json.loads(output_of(MEMTRACK, *shlex.split(page.text("#command"))[1:], "--json", "--top", 0))["rows"]
        assert page.text("#flame-total").startswith("+" + size(sum(row["bytes_delta"] for row in rows)))
