"""The tracer beside others that replace parts of libc: sanitizers, Valgrind, an emulator, and memtrack itself."""

import platform
import re
import sys

import pytest
from harness import (LEAKS, MEMTRACKD, SOURCE, Recording, assert_same_behaviour, output_of, program, run, tool)

BUILDS = {
    "gcc-address": ("gcc", "-fsanitize=address"),
    "gcc-address-static": ("gcc", "-fsanitize=address", "-static-libasan"),
    "gcc-leak": ("gcc", "-fsanitize=leak"),
    "gcc-thread": ("gcc", "-fsanitize=thread"),
    "clang-address": ("clang", "-fsanitize=address"),
    "clang-memory": ("clang", "-fsanitize=memory"),
    "clang-thread": ("clang", "-fsanitize=thread"),
}
# Older runtimes cannot cope with as much randomness in addresses as newer kernels have. Containers may forbid this.
FIXED_ADDRESSES = ("setarch", "--addr-no-randomize")


def build(compiler, *flags):
    output_of(tool(compiler, compiler), *flags, "-D_GNU_SOURCE", "-pthread", "-o", "sanitized",
              SOURCE / "tests/programs/guest/sanitized.c")
    return *(FIXED_ADDRESSES if run(*FIXED_ADDRESSES, "true").returncode == 0 else ()), "./sanitized"


@pytest.mark.parametrize("name", BUILDS)
def test_a_sanitized_program_runs_untraced_and_its_children_are_traced(record_once, name):
    recording = record_once(*build(*BUILDS[name]), program("leak"), complete=False)
    assert recording.result.stdout.startswith("sanitized, runtime preloaded: 0\n")
    assert recording.warnings("untraced, because it is built with a sanitizer")
    assert recording.value("SELECT count(*) FROM sites WHERE file GLOB '*leak.c'")


def test_a_sanitizers_report_is_the_same(record_once):
    def report(result):
        lines = [line for line in result.stderr.splitlines() if not line.startswith("memtrackd: ")]
        return result.returncode, [re.sub(r"0x\w+|==\d+==", "", line) for line in lines]

    command = build("gcc", "-fsanitize=address")
    untraced = run(*command)
    assert f"{LEAKS} byte(s) leaked" in untraced.stderr
    assert report(run(*record_once.prefix(), *command)) == report(untraced)


def test_a_sanitized_program_that_is_run_through_the_loader(record_once):
    *prefix, path = build("gcc", "-fsanitize=address")
    loader = re.search(r"(?m)^\s*(/\S*/ld-\S+)", output_of("ldd", path))
    assert loader
    record_once(*prefix, loader[1], "--library-path", ".", path, "true", complete=False)


def test_glibcs_checking_allocator_stays_in_use(record_once):
    """It gives a block's size as it was asked for, where the usual one rounds up."""
    script = ("import ctypes; libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p;"
              "print(libc.malloc_usable_size(ctypes.c_void_p(libc.malloc(1))))")
    recording = record_once(sys.executable, "-c", script, compare=False,
                            env={"MALLOC_CHECK_": 3, "LD_PRELOAD": "libc_malloc_debug.so.0"})
    assert recording.result.stdout == "1\n"


def test_a_preloaded_allocator_does_not_write_to_the_recording(record_once):
    """It is loaded into memtrackd too, where its libunwind keeps a pipe."""
    if run("true", env={"LD_PRELOAD": "libtcmalloc.so.4"}).stderr:
        pytest.skip("tcmalloc is missing: apt-get install libgoogle-perftools-dev")
    recording = record_once(program("leak"), env={"LD_PRELOAD": "libtcmalloc.so.4"})
    assert recording.counts("leak.c", "leak") == (LEAKS, LEAKS)


def test_undefined_behaviour_checks_do_not_keep_a_program_from_being_traced(record_once):
    recording = record_once(*build("gcc", "-g", "-fsanitize=undefined"))
    assert recording.counts("guest/sanitized.c", "leak") == (LEAKS, LEAKS)


def test_valgrind_says_nothing_of_the_tracer(record_once):
    recording = record_once(tool("valgrind", "valgrind"), "--quiet", program("leak"), complete=False)
    assert recording.warnings("untraced, because it runs under Valgrind")


@pytest.mark.tuned
def test_no_function_that_the_program_replaces_is_called(record):
    assert record(program("guest/replaces_libc")).counts("guest/replaces_libc.c", "kept") == (1, 1)


def test_a_nested_run_is_named_for_what_it_is(record_once):
    outer = record_once(MEMTRACKD, "run", "-o", "inner.db", "--", program("leak"), compare=False, complete=False)
    assert outer.warnings("given to another memtrackd") and not outer.warnings("never reached")
    Recording("inner.db").assert_complete()


@pytest.mark.parametrize("emulated", ["daemon", "program"])
def test_a_processor_without_rdtscp(record_once, emulated):
    if platform.machine() != "x86_64":
        pytest.skip("not applicable: this is about x86-64")
    emulator = (tool("qemu-x86_64", "qemu-user"), "-cpu", "qemu64")
    if emulated == "daemon":
        result = run(*emulator, *record_once.prefix(), program("leak"))
    else:
        result = run(*record_once.prefix(), *emulator, program("leak"))
    assert_same_behaviour(result, run(program("leak")))
    assert Recording(record_once.path).value("SELECT count(*) FROM sites WHERE file GLOB '*leak.c'")
