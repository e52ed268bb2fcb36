"""On programs that do the same on every run, the totals are those of Valgrind's Memcheck."""

import re

import pytest
from harness import Recorder, program, run, tool

TOTALS = (r"in use at exit: (?P<live_bytes>\d+) bytes in (?P<live_blocks>\d+) blocks\n.*"
          r"total heap usage: (?P<allocs>\d+) allocs, (?P<frees>\d+) frees, (?P<bytes>\d+) bytes allocated")
COMMANDS = {
    "containers": [program("containers")],
    "exceptions": [program("exceptions")],
    "many_stacks": [program("many_stacks"), 100, 50],
    "sed": ["sed", "-E", r"s/([a-z]+) ([0-9]+)/\2 \1/g; H; $!d; x"],
}
INPUT = "".join(f"line {number} of {'text' * number} 7\n" for number in range(60))


@pytest.mark.parametrize("name", COMMANDS)
def test_totals_equal_memchecks(tmp_path, name):
    options = {"input": INPUT, "env": {"LC_ALL": "C"}}
    memcheck = run(tool("valgrind", "valgrind"), "--run-libc-freeres=no", "--run-cxx-freeres=no",
                   "--undef-value-errors=no", "--read-inline-info=no", *COMMANDS[name], **options)
    totals = re.search(TOTALS, re.sub(r"(?<=\d),(?=\d)", "", memcheck.stderr))
    assert totals, memcheck.stderr
    expected = {key: int(value) for key, value in totals.groupdict().items()}
    assert expected["frees"] > 0
    for transport in ("shared", "stream"):
        summary = Recorder(tmp_path, transport)(*COMMANDS[name], flags=["--force"], **options).summary()
        assert {key: summary[key] for key in expected} == expected, transport
