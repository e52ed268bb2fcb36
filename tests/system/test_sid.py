"""Proves that under scripts/check-sid the scenarios, Python and compiled plugins really run on sid's libraries."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import SOURCE, output_of, program
from python_cases import host

pytestmark = pytest.mark.skipif("MEMTRACK_SID" not in os.environ, reason="not applicable: scripts/check-sid runs this")


def is_from_sid(path):
    return Path(path).resolve().is_relative_to(Path(os.environ["MEMTRACK_SID"]).resolve())


def loader_of(path):
    """None for a static program."""
    found = re.search(r"program interpreter: (.*)\]", output_of("readelf", "-lW", path, env={"LC_ALL": "C"}))
    return found and found[1]


def paths_of(recording, *patterns):
    """The one module that matches each pattern."""
    return [recording.value(f"SELECT path FROM modules WHERE name GLOB '{pattern}'") for pattern in patterns]


def test_every_dynamic_scenario_asks_for_sids_loader():
    files = [path for path in program("").rglob("*") if path.is_file() and path.suffix != ".so"]
    loaders = {path.name: loader_of(path) for path in files}
    assert loaders["leak"] and not loaders["leak_static"]
    assert [name for name, loader in loaders.items() if loader and not is_from_sid(loader)] == []


@pytest.mark.parametrize("command, libraries", [([program("leak")], []), ([program("containers")], ["libstdc++.so*"]),
                                                ([sys.executable, "-c", "pass"], ["libm.so*"])],
                         ids=["c", "c++", "python"])
def test_a_recorded_program_has_sids_loader_and_libraries(record_once, command, libraries):
    paths = paths_of(record_once(*command), "ld-linux*", "libc.so*", *libraries)
    assert [path for path in paths if not is_from_sid(path)] == []


def test_a_plugin_that_a_test_compiles_has_sids_mimalloc(record_once):
    output_of("g++", "-fPIC", "-shared", f"-I{SOURCE}", "-o", "own.so",
              SOURCE / "tests/programs/plugins/own_mimalloc.cc", "-Wl,-Bsymbolic-functions", "-lmimalloc")
    (path,) = paths_of(record_once(*host("./own.so")), "libmimalloc*")
    assert is_from_sid(path)
