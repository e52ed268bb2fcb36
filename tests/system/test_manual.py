"""The manual's links resolve, and the commands on its task pages name the lines that the pages show."""

import contextlib
import importlib.util
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILD, MIB, SOURCE, Process, output_of, run
from test_out_of_memory import memory_limit

TASKS = SOURCE / "docs/tasks"
SLOWEST_SECONDS = 300
CODE = re.compile(r"```.*?```|`[^`]*`", re.DOTALL)
# What must be the same on every machine: lines of the examples, kinds of findings, libraries and globals.
STABLE = re.compile(r"\w+\.py:\d+|keeps growing|kept by \w+|OOM killer|--fail-on-\w+:|Nothing is lost|PyTorch|NumPy"
                    r"|__main__\.\w+")


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]


def broken_links(root):
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    assert root / "docs/reference.md" in pages
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", CODE.sub("", page.read_text())):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.is_file() or (anchor and anchors_of(target).count(anchor) != 1):
                yield f"{page.name}: {link}"


def test_every_link_resolves():
    assert list(broken_links(SOURCE)) == []


def test_every_link_resolves_once_the_manual_is_installed(tmp_path):
    output_of("make", "-C", BUILD, "install-nobase_dist_docDATA", f"DESTDIR={tmp_path}", "docdir=/manual",
              env={"MAKEFLAGS": ""}, timeout=SLOWEST_SECONDS)
    assert list(broken_links(tmp_path / "manual")) == []


@dataclass
class Step:
    command: str
    shown: str
    status: int = 0


def sessions_of(page):
    """The steps of each `console` block on a task page. An `echo $?` gives the status of the step before it."""
    sessions = []
    for block in re.findall(r"(?s)```console\n(.*?)```", (TASKS / page).read_text()):
        steps: list[Step] = []
        for text in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = text.partition("\n")
            if command == "echo $?":
                steps[-1].status = int(shown)
            else:
                steps.append(Step(command, shown))
        sessions.append(steps)
    return sessions


def follow(steps, python=sys.executable, prefix=()):
    """Runs the steps as a reader would, beside copies of the examples. `prefix` goes before each command."""
    for example in SOURCE.glob("examples/*.py"):
        shutil.copy(example, ".")
    Path("bin").mkdir()
    Path("bin/python").write_text(f'#!/bin/sh\nexec "{python}" "$@"\n')
    Path("bin/python").chmod(0o755)
    env = {"PATH": f"{Path('bin').resolve()}:{BUILD}:{os.environ['PATH']}"}
    assert any(STABLE.search(step.shown) for step in steps)
    with contextlib.ExitStack() as background:
        for step in steps:
            if step.command.endswith("&"):
                job = background.enter_context(Process("sh", "-c", f"exec {step.command[:-1]}", env=env))
                job.expect(re.escape(step.shown))
                env["JOB"] = str(job.pid)
                continue
            result = run(*prefix, "sh", "-c", step.command.replace("$!", "$JOB"), env=env, timeout=SLOWEST_SECONDS)
            output = result.stdout + result.stderr
            assert result.returncode == step.status, output
            assert set(STABLE.findall(step.shown)) <= set(STABLE.findall(output)), output


def task(test):
    has_pytorch = importlib.util.find_spec("torch")
    needs_pytorch = pytest.mark.skipif(not has_pytorch, reason="PyTorch is missing: apt-get install python3-torch")
    return pytest.mark.slow(pytest.mark.tuned(needs_pytorch(test)))


@task
@pytest.mark.parametrize("page", ["job-keeps-growing.md", "which-library.md", "guard-in-ci.md",
                                  pytest.param("server-has-grown.md", marks=pytest.mark.ptrace)])
def test_a_task(page):
    (steps,) = sessions_of(page)
    follow(steps)


@task
def test_the_task_of_high_rss():
    """test_conda_advice.py follows the page's second session, which needs ONNX Runtime."""
    steps, _ = sessions_of("rss-is-high.md")
    follow(steps)


@task
def test_the_task_of_a_killed_job():
    (steps,) = sessions_of("killed-for-memory.md")
    with memory_limit(1024 * MIB) as prefix:
        follow(steps, prefix=prefix)
