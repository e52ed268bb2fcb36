"""memtrackd run --allocator."""

import shutil
from pathlib import Path

import pytest
from harness import LEAKS, MEMTRACKD, TRACER, program, run
from libraries import debian, executable, library

OWN_FAILURE = 125
IDLE = "int main(void) { return 0; }"


def refusal(choice, *command):
    result = run(MEMTRACKD, "run", "-o", "run.db", f"--allocator={choice}", *(command or ["touch", "ran"]))
    assert result.returncode == OWN_FAILURE and result.stderr.count("\n") == 1, result.stderr
    assert not Path("run.db").exists() and not Path("ran").exists()
    return result.stderr


@pytest.mark.parametrize("name, file", [("jemalloc", "libjemalloc.so.2"), ("mimalloc", "libmimalloc.so.2"),
                                        ("tcmalloc", "libtcmalloc_minimal.so.4")])
def test_the_named_allocator_serves_the_program_and_counts_stay_exact(record_once, name, file):
    debian(file)
    recording = record_once(program("leak"), flags=[f"--allocator={name}"])
    assert recording.counts("leak.c", "leak") == (LEAKS, LEAKS)
    (row,) = (row for row in recording.rows("doctor") if row["kind"] == "allocator_override")
    assert f"malloc comes from {file} ({name}) for every module" in row["message"]


def test_a_relative_path_goes_between_the_tracer_and_other_preloads(record_once):
    shutil.copy(debian("libmimalloc.so.2"), "mine.so")
    other = library("other.so")
    recording = record_once("printenv", "LD_PRELOAD", flags=["--allocator", "mine.so"], env={"LD_PRELOAD": other},
                            compare=False)
    preloads = recording.result.stdout.strip().split(":")
    assert all(path.startswith("/") for path in preloads)
    assert [Path(path).resolve() for path in preloads] == [TRACER, Path("mine.so").resolve(), other.resolve()]


def test_a_name_is_found_where_the_loader_of_the_command_looks(record_once):
    for folder in ("rpath", "variable"):
        Path(folder).mkdir()
        shutil.copy(debian("libjemalloc.so.2"), folder)
    for tags, winner in (("disable", "rpath"), ("enable", "variable")):
        host = executable("host", IDLE, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/rpath")
        recording = record_once(host, flags=["--allocator=jemalloc"], env={"LD_LIBRARY_PATH": "variable"})
        assert Path(recording.value("SELECT path FROM modules WHERE name GLOB 'libjemalloc*'")).parent.name == winner


def test_a_missing_allocator_names_its_package():
    host = executable("host", IDLE, "-Wl,-z,nodefaultlib")
    assert "apt-get install libjemalloc2" in refusal("jemalloc", host)


def test_what_is_no_allocator_is_refused():
    Path("text.so").write_text("INPUT(-ljemalloc)\n")
    shutil.copy(debian("libjemalloc.so.2"), "with space.so")
    assert "is not an allocator" in refusal(library("plain.so"))
    assert "is not an allocator" in refusal(TRACER)
    assert "is not an ELF file" in refusal("./text.so")
    assert "is a program" in refusal(program("own_allocator"))
    assert "space or colon" in refusal("with space.so")
    assert "use jemalloc, mimalloc, tcmalloc" in refusal("jemaloc")
    assert "no readable library" in refusal("/")
