"""All the functions of the known allocators, frees in bulk, and what happens when an allocator has more."""

import fnmatch
import re
from pathlib import Path

import pytest
from attaching import Attachment, build, require_ptrace
from harness import LEAKS, SOURCE, Process, output_of, program
from libraries import debian, library
from python_cases import host

pytestmark = pytest.mark.tuned

PLUGIN = ["-fPIC", "-shared", "-Wl,-Bsymbolic-functions"]
HELD_SIZE = 1000  # as in accounts.h
NOT_JUDGED = "is not judged"


def build_stand_in(*flags):
    return build("g++", "g++", "allocators/stand_in.cc", "stand_in.so", *PLUGIN, *flags)


def verdicts(recording):
    """The number of blocks of each kind, but for those that are reachable."""
    totals = recording.report("leaks")["totals"]
    return {kind: totals[kind]["blocks"] for kind in ("lost", "indirect") if totals[kind]["blocks"]}


def assert_matches_own_account(recording, output, source, heap, held=0):
    """The source's live blocks are those that it has listed, and `held` more of malloc. Nothing is lost or misused."""
    listed = [(heap, int(line), int(size)) for line, size in re.findall(r"(?m)^(\d+) (\d+)$", output)]
    live = recording.table("SELECT heap, line, size FROM live_blocks JOIN stack_frames USING (stack_id)"
                           f" WHERE depth = 0 AND file GLOB '*{source}' AND heap != 'mmap' AND size != {HELD_SIZE}")
    assert listed and sorted(live) == sorted(listed)
    if held:
        assert recording.counts(f"allocators/{source}", "held") == (held, held)
    assert verdicts(recording) == {}
    assert recording.rows("errors") == []
    assert not recording.warnings(f"{NOT_JUDGED}|blind spot: (?!stand_in)")


def installed_mimalloc():
    """The one that the compiler finds, which under scripts/check-sid is sid's."""
    debian("libmimalloc.so.2")
    probe = library("probe.so", "int unused;", "-lmimalloc", "-Wl,-Map=probe.map")
    (path,) = re.findall(r"(?m)^LOAD (.*libmimalloc.so)$", probe.with_suffix(".map").read_text())
    return Path(path).resolve()


def test_jemalloc_resizes_in_place_and_discards_arenas(record):
    recording = record(program("allocators/jemalloc_calls"))
    assert_matches_own_account(recording, recording.result.stdout, "jemalloc_calls.c", "malloc", held=LEAKS)


@pytest.mark.parametrize("flags", [[], ["--allocator=jemalloc"], ["--allocator=tcmalloc"]], ids=str)
def test_a_scan_reads_all_that_malloc_said_may_be_used(record_once, flags):
    debian("libtcmalloc_minimal.so.4")
    recording = record_once(program("allocators/usable_size"), flags=flags)
    assert_matches_own_account(recording, recording.result.stdout, "usable_size.c", "malloc", held=LEAKS)


@pytest.fixture
def mimalloc_calls():
    return host(build("gcc", "libmimalloc-dev", "allocators/mimalloc_calls.c", "calls.so", *PLUGIN, "-lmimalloc"))


def test_mimalloc_inside_a_plugin(record, mimalloc_calls):
    recording = record(*mimalloc_calls)
    assert_matches_own_account(recording, recording.result.stdout, "mimalloc_calls.c", "mimalloc")
    assert recording.table("SELECT live_blocks, earlier_frees FROM heaps WHERE heap = 'mimalloc'") == [
        (recording.result.stdout.count("\n"), 0)]
    assert recording.value("SELECT allocs FROM heaps WHERE heap = 'mmap'") == 0


def test_mimalloc_after_an_attach(mimalloc_calls):
    host_program, *opening, running = mimalloc_calls
    require_ptrace()
    with Process(host_program, *opening, "wait", running) as target:
        target.expect("waiting")
        with Attachment(target.pid) as attachment:
            result = target.finish()
            assert result.returncode == 0, result.stderr
            recording = attachment.ended()
    assert_matches_own_account(recording, result.stdout, "mimalloc_calls.c", "mimalloc")


def test_mimalloc_as_malloc(record_once, mimalloc_calls):
    recording = record_once(*mimalloc_calls, flags=[f"--allocator={installed_mimalloc()}"])
    assert_matches_own_account(recording, recording.result.stdout, "mimalloc_calls.c", "malloc")


@pytest.mark.parametrize("prefix", ["je_", "_rjem_", "je_arrow_"])
def test_jemalloc_with_a_prefix(record_once, prefix):
    recording = record_once(*host(build_stand_in(f"-DPREFIX={prefix}")))
    assert_matches_own_account(recording, recording.result.stdout, "stand_in.cc", "jemalloc")


def test_googles_tcmalloc(record_once):
    recording = record_once(*host(build_stand_in()))
    assert_matches_own_account(recording, recording.result.stdout, "stand_in.cc", "tcmalloc", held=LEAKS)
    assert "jemalloc" not in [heap["heap"] for heap in recording.summary()["heaps"]]


def test_a_lone_sdallocx_is_no_allocator(record_once):
    """BoringSSL has one, which calls free."""
    source = """#include <stdlib.h>
        void sdallocx(void *block, size_t size, int flags) { free(block); }
        void plugin_run(void) { sdallocx(malloc(10), 10, 0); }"""
    recording = record_once(*host(library("lone.so", source)))
    assert [heap["heap"] for heap in recording.summary()["heaps"]] == ["malloc", "mmap"]


def test_an_unknown_export_turns_judging_off_for_its_heap_alone(record_once):
    recording = record_once(*host(build_stand_in("-DPREFIX=je_", "-DEXTRA=je_free_somehow")))
    (warning,) = recording.warnings(NOT_JUDGED)
    assert "heap jemalloc" in warning and "stand_in.so exports je_free_somehow" in warning
    kinds = {(row["heap"], row["kind"]): row["blocks"] for row in recording.rows("leaks", "--all")
             if row["blocks"] >= LEAKS - 1}
    assert set(kinds) == {("jemalloc", "unscanned"), ("malloc", "lost")}


def listed_globs():
    """Every name or glob that data/allocators.txt hooks or ignores."""
    globs, prefixes = [], [""]
    for line in (SOURCE / "data/allocators.txt").read_text().splitlines():
        keyword, _, rest = line.partition(" ")
        if keyword == "prefixes":
            prefixes = [prefix.strip("-") for prefix in rest.split()]
        elif keyword == "ignore" or (keyword != "#" and "(" in rest):
            names = rest.partition("(")[0].split()
            globs += [name.replace("@", prefix) for name in names for prefix in prefixes]
    return globs


# tcmalloc also exports its inner workings, and libc all the rest of itself.
@pytest.mark.parametrize("name, pattern", {
    "libjemalloc.so.2": "",
    "libmimalloc": "",
    "libtcmalloc_minimal.so.4": r"tc_|_Z[nd][wal]|[a-z_]*(alloc|free|align)",
    "libc.so.6": r"(__libc_)?[a-z]*(alloc|memalign)($|_[a-z_]*size)|c?free($|_)",
}.items(), ids=["jemalloc", "mimalloc", "tcmalloc", "glibc"])
def test_every_export_of_a_known_allocator_is_listed(record_once, name, pattern):
    if name == "libc.so.6":
        recording = record_once(program("leak"))
    else:
        path = installed_mimalloc() if name == "libmimalloc" else debian(name)
        recording = record_once(program("leak"), flags=[f"--allocator={path}"])
    assert not recording.warnings(f"{NOT_JUDGED}|blind spot")
    path = recording.value(f"SELECT path FROM modules WHERE name GLOB '{name}*'")
    exports = re.findall(r"(?m) [TWi] (\w+)", output_of("nm", "--dynamic", "--defined-only", path))
    globs = listed_globs()
    assert "malloc" in exports
    assert [export for export in exports if re.match(pattern, export)
            and not any(fnmatch.fnmatchcase(export, glob) for glob in globs)] == []


@pytest.mark.parametrize("arena_size", [4000, 1 << 16])
def test_a_pool_releases_many_arenas(record_once, arena_size):
    recording = record_once(program("allocators/many_arenas"), arena_size,
                            flags=["--hook", "pool: alloc pool_take(arena, slot, size); free pool_give(block)"])
    (site,) = (site for site in recording.sites("allocators/many_arenas.c", "take") if site["heap"] == "pool")
    assert (site["allocs"], site["live_blocks"]) == (300000, 30000)


# libc's AVX2 functions clear the upper halves of the first 16 registers, and its AVX-512 ones use the other 16.
@pytest.mark.parametrize("tunables", ["", "glibc.cpu.hwcaps=-AVX512VL"], ids=["default", "avx2"])
@pytest.mark.parametrize("extension", ["avx", "avx512f"])
def test_a_hooked_function_keeps_wide_vectors(record_once, extension, tunables):
    if extension not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"not applicable: this processor has no {extension}")
    path = build("gcc", "gcc", "allocators/wide_vectors.c", "wide", f"-m{extension}")
    hooks = "wide: alloc wide_take() -> string; alloc wide_leaf() -> string; free wide_give(block)"
    recording = record_once(path, flags=["--hook", hooks], env={"GLIBC_TUNABLES": tunables})
    assert recording.table("SELECT allocs, live_blocks FROM heaps WHERE heap = 'wide'") == [(LEAKS + 1, 1)]
