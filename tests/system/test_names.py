"""Frames are named in the source's own terms, and the names are kept in the recording."""

import os
import shutil

from harness import LEAKS, SOURCE, line_of, output_of, program, tool


def test_inlined_frames_have_their_own_lines(record_once):
    recording = record_once(program("inlined_calls"))
    frames = recording.frames(recording.value("SELECT DISTINCT stack_id FROM allocations WHERE size = 1001"))
    functions = ["innermost", "inner", "outer", "middle", "left", "main"]
    assert [(frame["function"], frame["line"], frame["inlined"]) for frame in frames[:len(functions)]] == [
        (name, line_of("inlined_calls.c", name), name in ("innermost", "inner")) for name in functions]


def test_cxx_is_demangled_and_blamed_past_its_containers(record_once):
    recording = record_once(program("containers"))
    leaks = recording.rows("leaks", "--module", "containers")
    assert {(row["function"], os.path.basename(row["file"])) for row in leaks} == {("main", "containers.cc")}
    functions = [frame["function"] for row in leaks for frame in row["stack"]]
    assert any(name.startswith("operator new(") for name in functions)
    assert any(name.startswith("std::vector<") and "::push_back(" in name for name in functions), functions
    assert recording.table("SELECT function FROM frames WHERE function GLOB '_Z*'") == []


def test_rust_is_demangled_and_blamed_past_its_runtime(record_once):
    output_of(tool("rustc", "rustc"), "-g", "-O", SOURCE / "tests/programs/rust_leak.rs")
    recording = record_once("./rust_leak")
    site = recording.site("rust_leak.rs", "leak")
    assert (site["live_blocks"], site["live_bytes"]) == (LEAKS, LEAKS * 400)
    assert "rust_leak::cache::Store<" in site["function"] and site["function"].endswith("::remember")
    assert "rust_leak::main" in recording.functions(site["stack_id"])


def test_a_stripped_program_gets_offsets_that_addr2line_takes(record_once):
    output_of("strip", program("leak"), "-o", "stripped")
    (site,) = record_once("./stripped").sql("SELECT * FROM sites")
    assert (site["module"], site["function"], site["file"]) == ("stripped", None, None)
    place = output_of("addr2line", "-e", program("leak"), hex(site["offset"]))
    assert place.split()[0].endswith(f"leak.c:{line_of('leak.c', 'leak')}")


def test_names_come_from_a_separate_debug_file(record_once):
    output_of("objcopy", "--only-keep-debug", program("leak"), "split.debug")
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", program("leak"), "split")
    site = record_once("./split").site("leak.c", "leak")
    assert (site["module"], site["function"]) == ("split", "main")


def test_reports_need_no_binary(record_once):
    recording = record_once(shutil.copy(program("leak"), "./short-lived"))
    os.unlink("short-lived")
    (leak,) = recording.rows("leaks")
    assert (leak["module"], leak["function"], leak["line"]) == ("short-lived", "main", line_of("leak.c", "leak"))
