"""The tracer on glibc 2.28, with no _dl_find_object and no pidfd. scripts/check-old-glibc runs this."""

import os
from pathlib import Path

import pytest
from attaching import Puppet, changed_code, record_orders
from harness import BUILD, LEAKS, MIB, SOURCE, Recording, output_of, program, run
from known_chunks import assert_exact_chunks

pytestmark = [pytest.mark.tuned, pytest.mark.skipif("MEMTRACK_SYSROOT" not in os.environ,
                                                    reason="not applicable: scripts/check-old-glibc runs this")]
PROGRAMS = SOURCE / "tests/programs"
COMPILE_SECONDS = 300


def make_variable(name):
    return output_of("make", "-sC", BUILD, f"--eval=show: ; @echo $({name})", "show", env={"MAKEFLAGS": ""}).split()


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A folder with the tracer and some scenarios, built against that glibc. Its loader runs them."""
    folder = tmp_path_factory.mktemp("old")
    sysroot = Path(os.environ["MEMTRACK_SYSROOT"])
    libraries = sysroot / "lib64"

    def build(name, *arguments):
        output_of("gcc", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{libraries}", "-D_GNU_SOURCE", "-Werror",
                  "-o", folder / name, "-Wl,--as-needed", *arguments, "-lc", "-lpthread", "-ldl",
                  timeout=COMPILE_SECONDS)

    for header in Path("/usr/include").glob("*-linux-gnu/libunwind*.h"):
        os.symlink(header, folder / header.name)
    sources = [SOURCE / name for name in make_variable("libmemtrack_so_SOURCES") if name.endswith(".c")]
    build("libmemtrack.so", f"-I{SOURCE}/lib", f"-I{BUILD}", "-isystem", folder, *make_variable("tracer_cflags"),
          *make_variable("tracer_ldflags"), *sources)
    for name in ("plugin_host", "launcher", "leak", "puppet", "short_lived_threads", "scan/dead_stacks",
                 "native/known_chunks"):
        build(Path(name).name, "-g", "-fno-builtin", PROGRAMS / f"{name}.c",
              f"-Wl,--dynamic-linker={libraries}/ld-2.28.so", f"-Wl,--disable-new-dtags,-rpath={libraries}")
    for name in ("first_twin", "second_twin"):
        build(f"{name}.so", "-g", "-fno-builtin", "-fPIC", "-shared", f"-I{SOURCE}", PROGRAMS / f"plugins/{name}.c")
    return folder


@pytest.fixture
def record_old(old, record_once, monkeypatch):
    def record(name, *arguments):
        result = run(program("old_kernel"), *record_once.prefix(), old / name, *arguments)
        recording = Recording(record_once.path)
        assert result.returncode == 0, result.stderr
        assert recording.value("SELECT count(*) FROM modules WHERE name = 'ld-2.28.so'") == 1
        recording.assert_complete()
        return recording

    monkeypatch.setenv("MEMTRACK_LIBRARY", str(old / "libmemtrack.so"))
    return record


def test_plugins_are_not_taken_for_the_loader(old, record_old):
    recording = record_old("plugin_host", "open", old / "first_twin.so", "run", "close",
                           "open", old / "second_twin.so", "run")
    lost = [row for row in recording.rows("leaks") if row["kind"] == "lost"]
    assert {row["module"]: (row["function"], row["blocks"]) for row in lost} == {
        "first_twin.so": ("leak_in_first", LEAKS), "second_twin.so": ("leak_in_second", LEAKS)}
    # Where a plugin lands is the kernel's choice. The gap is 2 MiB wide.
    assert recording.value("SELECT end_address - start_address FROM modules WHERE name = 'ld-2.28.so'") < MIB
    assert all("main" in [frame["function"] for frame in row["stack"]] for row in lost)


@pytest.mark.parametrize("fate", ["joined", "running"])
@pytest.mark.parametrize("stack", ["guarded", "unguarded", "mapped"])
def test_libpthreads_lists_show_where_frames_are_dead(record_old, stack, fate):
    first = record_old("dead_stacks", stack, fate).rows("leaks")[0]
    assert (first["kind"], first["function"], first["blocks"]) == ("lost", "lose", 4)


def test_the_stacks_that_libpthread_maps_are_not_the_programs(record_old):
    recording = record_old("short_lived_threads")
    assert recording.value("SELECT count(*) FROM threads") > 5000
    assert recording.value("SELECT count(*) FROM allocations WHERE heap = 'mmap'") == 0


def test_a_file_with_no_interpreter_line_is_not_given_to_the_shell(old, record_once, monkeypatch):
    """Here dlsym would find the oldest version of posix_spawn, which does that."""
    monkeypatch.setenv("MEMTRACK_LIBRARY", str(old / "libmemtrack.so"))
    Path("script").write_text("exit 4\n")
    Path("script").chmod(0o755)
    record_once(old / "launcher", "spawn", "./script", status=27)


@pytest.mark.parametrize("built_on", ["old", "new"])
def test_a_program_that_has_only_libc(old, record_once, monkeypatch, built_on):
    """With no libpthread to come first, the tracer starts before libc does."""
    monkeypatch.setenv("MEMTRACK_LIBRARY", str((old if built_on == "old" else BUILD) / "libmemtrack.so"))
    assert output_of("readelf", "--dynamic", old / "leak").count("(NEEDED)") == 1
    assert record_once(old / "leak").counts("leak.c", "leak") == (LEAKS, LEAKS)


def test_a_tracer_that_was_built_on_a_newer_glibc(old, record_once):
    recording = record_once(old / "plugin_host", "open", old / "first_twin.so", "run")
    assert recording.rows("leaks")[0]["function"] == "leak_in_first"


@pytest.mark.ptrace
@pytest.mark.parametrize("built_on", ["old", "new"])
def test_attach(old, monkeypatch, built_on):
    monkeypatch.setenv("MEMTRACK_LIBRARY", str((old if built_on == "old" else BUILD) / "libmemtrack.so"))
    with Puppet(old / "puppet") as puppet:
        recording = record_orders(puppet, "leak")
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()
    assert recording.counts("puppet.c", "leak") == (LEAKS, LEAKS)


@pytest.mark.ptrace
@pytest.mark.parametrize("mode", ["everything", "no_sbrk"])
def test_a_snapshot_counts_each_chunk(old, mode):
    assert_exact_chunks(old / "known_chunks", mode)
