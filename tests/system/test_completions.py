"""The installed completions, in the real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, MEMTRACK, MEMTRACKD, SOURCE, TIMEOUT_SECONDS, Process, output_of, program, run, tool

ANSWERS = SOURCE / "completions/complete"

# Each makes Ctrl-T print the line as it stands, and empty it.
SETUPS = {
    "bash": r"""source /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<%s>%s" "$READLINE_LINE" done; READLINE_LINE='""",
    "zsh": r"""fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath); autoload -U compinit; compinit -u -D
        show() { printf '<%s>%s' $BUFFER done; BUFFER= }; zle -N show; bindkey -e '^T' show""",
    "fish": r"""set fish_autosuggestion_enabled 0
        bind \ct 'printf "<%s>%s" (commandline) done; commandline ""'""",
}

# What is typed before Tab, and what Tab adds.
CASES = [
    ("memtrack hots", "pots"),
    ("memtrack leaks --fail-on-gr", "owth"),
    ("memtrack leaks first.db --by comp", "onent"),
    ("memtrack hotspots --sort=short", "_lived"),
    ("memtrack leaks --top 5 fir", "st.db"),
    ("memtrack leaks --wrappers=fir", "st.db"),
    ("memtrack leaks two", r"\ words.db"),
    ("memtrack leaks --module fir", ""),
    ("memtrack attach 1 --dur", "ation"),
    ("memtrack snapshot fir", "st.db"),
    ("memtrack diff --by pa", "th"),
    ("memtrackd ser", "ve"),
    ("memtrackd run --transport str", "eam"),
    ("memtrackd run -o fir", "st.db"),
    ("memtrackd run --transport=stream -o x.db memtrack-pl", "ayer"),
    ("memtrackd run --quiet -- memtrack hots", "pots"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    staged = tmp_path_factory.mktemp("staged")
    output_of("make", "-C", BUILD, "install-data", f"DESTDIR={staged}", env={"MAKEFLAGS": ""})
    (answers,) = staged.rglob("memtrack/complete")
    return answers.parents[1]


def read_until(terminal, pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], TIMEOUT_SECONDS)[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return match


@pytest.mark.parametrize("shell", SETUPS)
def test_tab_completes(shell, installed, tmp_path):
    if shell == "bash" and not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("bash-completion is missing: apt-get install bash-completion")
    for name in ("first.db", "two words.db"):
        Path(name).touch()
    # With this folder in place, fish does not start to make completions out of every man page.
    Path(".local/share/fish/generated_completions").mkdir(parents=True)
    Path("setup").write_text(f"{SETUPS[shell]}\nprintf '%s%s' rea dy\n")
    environment = {"HOME": tmp_path, "XDG_DATA_HOME": tmp_path / ".local/share", "XDG_DATA_DIRS": installed,
                   "TERM": "vt100", "PATH": f"{BUILD}:/usr/bin:/bin", "INPUTRC": os.devnull}
    flags = {"bash": "--norc", "zsh": "-f", "fish": ""}[shell].split()
    terminal, device = pty.openpty()
    with Process("sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(device), tool(shell, shell), *flags,
                 env=environment, stdin=subprocess.DEVNULL):
        os.write(terminal, b"source ./setup\n")
        read_until(terminal, "ready")
        for typed, added in CASES:
            os.write(terminal, f"{typed}\t\x14".encode())
            assert read_until(terminal, "<([^<]*)>done")[1].rstrip() == typed + added
    os.close(terminal)
    os.close(device)


def offered(*words):
    kind, *lines = output_of(ANSWERS, *words).splitlines()
    assert kind == "words"
    return {line.partition("\t")[0] for line in lines}


def test_every_command_and_option_is_offered():
    commands = set(re.findall(r"&(\w+)_command", (SOURCE / "client/main.c").read_text()))
    assert offered(MEMTRACK, "") == commands > {"leaks"}
    assert offered(MEMTRACKD, "") == {"run", "serve"}
    tables = "".join(path.read_text() for folder in ("client", "daemon") for path in (SOURCE / folder).rglob("*.c"))
    calls = [(MEMTRACK, command) for command in commands] + [(MEMTRACKD, "run"), (MEMTRACKD, "serve")]
    options = set().union(*(offered(*call, "-") for call in calls))
    assert {name for name in options if name.startswith("--")} == set(re.findall(r'(?m)^    \{"(--[a-z-]+)",', tables))


@pytest.mark.parametrize("command, option", [
    ("hotspots", "--by"), ("export", "--format"), ("export", "--measure"),
    *((command, "--sort") for command in ("summary", "hotspots", "leaks", "growth", "peak", "modules")),
])
def test_the_values_are_those_that_a_refusal_lists(command, option, record_once):
    path = record_once(program("leak"), compare=False).path
    needed = ["--format", "folded", "-o", "out"] if command == "export" else []
    refusal = run(MEMTRACK, command, path, *needed, option, "wrong").stderr
    synonyms = {"calls", "allocator_ns"} if (command, option) == ("hotspots", "--sort") else set()
    assert offered(MEMTRACK, command, option, "") == set(refusal.strip().partition("one of ")[2].split(", ")) - synonyms


def test_attach_is_offered_processes():
    assert str(os.getpid()) in offered(MEMTRACK, "attach", "--duration", "5s", "")
    assert str(os.getpid()) in offered(MEMTRACK, "snapshot", "")
    assert "--duration" in offered(MEMTRACK, "attach", "1", "")
