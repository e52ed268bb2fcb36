"""Private allocators and pools: the known ones, --hook, and memtrack.h."""

import pytest
from harness import LEAKS, MEMTRACK, MEMTRACKD, MIB, SOURCE, line_of, output_of, plugin, program, run, tool
from python_cases import attach_until_exit, host

ALL_LEAKED = (LEAKS, LEAKS)
NONE_LEAKED = (LEAKS, 0)
HOOKS = [
    "--hook", "arena: alloc store::Arena::take(this, size); free store::Arena::give(this, block)",
    "--hook", "handles: alloc store::Arena::Alloc(this, {block, size});"
              " free store::Arena::Free(this, _, _, _, _, _, block)",
    "--hook=awkward: alloc awkward_take(int size)", "--hook", " awkward :  free awkward_give( block ) ;",
]


def counts(recording, heap, source, marker):
    (site,) = (site for site in recording.sites(source, marker) if site["heap"] == heap)
    return site["allocs"], site["live_blocks"]


def heaps_of(recording):
    return {heap["heap"]: heap for heap in recording.summary()["heaps"]}


def build_plugin(name, source, *flags):
    """These need libraries that memtrack itself does not, so they are not among the built scenarios."""
    compiler = tool("g++" if source.endswith(".cc") else "gcc", "g++")
    result = run(compiler, "-O2", "-g", "-fno-builtin", "-fPIC", "-shared", f"-I{SOURCE}", "-o", name,
                 SOURCE / "tests/programs/plugins" / source, *flags)
    if "cannot find" in result.stderr or "No such file" in result.stderr:
        pytest.skip(f"a library is missing: apt-get install libmimalloc-dev libopenblas-dev ({result.stderr})")
    assert result.returncode == 0, result.stderr
    return f"./{name}"


@pytest.fixture(params=["run", "attach"])
def record_either(request, record_once):
    def record(*command, flags=()):
        if request.param == "run":
            return record_once(*command, flags=flags)
        recording, output = attach_until_exit(command, *flags)
        assert output == "waiting\n" + output_of(*command)
        recording.assert_complete()
        return recording
    return record


@pytest.mark.tuned
@pytest.mark.parametrize("visibility", ["-Wl,-Bsymbolic-functions",
                                        f"-Wl,--version-script={SOURCE}/tests/programs/plugins/hidden.map"],
                         ids=["exported", "hidden"])
def test_a_plugin_serves_new_from_its_own_mimalloc(record, visibility):
    recording = record(*host(build_plugin("own.so", "own_mimalloc.cc", visibility, "-lmimalloc")))
    assert "from mimalloc: 1" in recording.result.stdout
    source = "plugins/own_mimalloc.cc"
    for marker, expected in {"leak": ALL_LEAKED, "churn": NONE_LEAKED, "direct": (2 * LEAKS, 0),
                             "string": (1, 1)}.items():
        assert counts(recording, "mimalloc", source, marker) == expected
        assert "malloc" not in [site["heap"] for site in recording.sites(source, marker)]
    assert recording.site(source, "string")["bytes"] == len("seven!\0")
    assert counts(recording, "malloc", source, "libc") == ALL_LEAKED
    heaps = heaps_of(recording)
    assert heaps["mimalloc"]["reserved_bytes"] >= MIB and heaps["mmap"]["allocs"] == 0


@pytest.mark.tuned
def test_a_modules_own_new_is_a_heap_with_its_name(record):
    recording = record(*host(plugin("own_new")))
    assert recording.result.stdout == f"served {3 * LEAKS}\n"
    assert counts(recording, "own_new.so", "plugins/own_new.cc", "leak") == ALL_LEAKED
    assert counts(recording, "own_new.so", "plugins/own_new.cc", "churn") == NONE_LEAKED
    heap = heaps_of(recording)["own_new.so"]
    assert (heap["reserved_bytes"], heap["live_bytes"], heap["peak_bytes"]) == (8 * MIB, 8 * LEAKS, 8 * LEAKS + 8)
    assert not recording.warnings()


def test_a_private_copy_of_the_cpp_runtime_is_no_heap(record_once):
    built = build_plugin("static.so", "throw_and_cancel.cc", "-static-libstdc++", "-Wl,--exclude-libs,ALL")
    assert list(heaps_of(record_once(*host(built)))) == ["malloc", "mmap"]


@pytest.mark.tuned
def test_the_extended_functions_of_jemalloc(record):
    recording = record(program("jemalloc_extended"))
    for marker, expected in {"leak": ALL_LEAKED, "churn": NONE_LEAKED, "grow": (2 * LEAKS, 0)}.items():
        assert counts(recording, "malloc", "jemalloc_extended.c", marker) == expected
    assert heaps_of(recording)["mmap"]["allocs"] == 0


@pytest.mark.tuned
def test_a_plugin_hides_a_whole_jemalloc(record_once):
    built = build_plugin("hidden.so", "first_twin.c", "-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL")
    recording = record_once(*host(built), env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"})
    assert [(site["heap"], site["live_blocks"]) for site in recording.sites("plugins/first_twin.c", "leak")] == \
        [("jemalloc", LEAKS)]
    assert heaps_of(recording)["mmap"]["allocs"] == 0


@pytest.mark.tuned
def test_the_buffers_of_openblas_and_openmp(record):
    built = build_plugin("pools.so", "library_pools.c", "-fopenmp", "-lopenblas")
    recording = record(*host(built), env={"OPENBLAS_NUM_THREADS": 1})
    source = "plugins/library_pools.c"
    assert counts(recording, "openblas", source, "blas") == NONE_LEAKED
    assert counts(recording, "openmp", source, "openmp-churn") == NONE_LEAKED
    assert counts(recording, "openmp", source, "openmp-leak") == ALL_LEAKED
    heaps = heaps_of(recording)
    assert heaps["openblas"]["peak_bytes"] == heaps["openblas"]["peak_reserved_bytes"] > MIB
    assert heaps["openblas"]["peak_bytes"] == heaps["mmap"]["peak_bytes"]
    assert heaps["openmp"]["reserved_bytes"] == heaps["malloc"]["pooled_bytes"] > heaps["openmp"]["live_bytes"]
    assert heaps["openmp"]["live_bytes"] == 1000 * LEAKS


def test_a_stripped_bump_allocator_is_a_mapping_and_a_blind_spot(record):
    recording = record(*host(plugin("bump_allocator")))
    (row,) = recording.rows("peak", "--heap", "mmap")
    assert (row["module"], row["function"], row["bytes"]) == ("bump_allocator.so", "plugin_run", 8 * MIB)
    assert "main" in [frame["function"] for frame in row["stack"]]
    assert recording.warnings("blind spot: bump_allocator.so maps 8.0 MiB .* cannot see inside")


@pytest.mark.tuned
def test_hooks_from_the_command_line(record_either):
    recording = record_either(program("private_pools"), flags=HOOKS)
    for heap, marker, expected in [("arena", "leak", ALL_LEAKED), ("arena", "churn", NONE_LEAKED),
                                   ("arena", "destroyed", NONE_LEAKED),
                                   ("handles", "handle", (LEAKS, LEAKS // 2)), ("awkward", "awkward", NONE_LEAKED)]:
        assert counts(recording, heap, "private_pools.cc", marker) == expected
    heaps = heaps_of(recording)
    assert (heaps["arena"]["reserved_bytes"], heaps["arena"]["live_bytes"]) == (2 * MIB, 200 * LEAKS + 120 * LEAKS // 2)
    assert heaps["handles"]["reserved_bytes"] == heaps["handles"]["live_bytes"] == 120 * LEAKS // 2
    assert heaps["awkward"]["bytes"] == 77 * LEAKS
    backing = recording.rows("peak", "--heap", "malloc")[0]
    assert (backing["line"], backing["pool"]) == (line_of("private_pools.cc", "backing"), "arena")
    assert not recording.warnings("hook")
    assert "PEAK IN USE" in output_of(MEMTRACK, "summary", recording.path)


@pytest.mark.tuned
def test_a_hook_that_matches_nothing_says_so(record_once):
    flags = ["--hook", "arena: alloc store::Arena::take(_, size); free store::Arena::gvie(_, block)"]
    recording = record_once("sh", "-c", program("private_pools"), flags=flags)
    (warning,) = recording.warnings("matched no function")
    assert "store::Arena::gvie" in warning and "matched no function" in recording.result.stderr


@pytest.mark.parametrize("spec, remedy", [
    ("alloc f(size)", "write 'HEAP: alloc"),
    ("pool:", "write 'HEAP: alloc"),
    ("pool: take f(size)", "write 'alloc FUNCTION"),
    ("pool: alloc f(length)", "needs an argument named size"),
    ("pool: free f(pointer)", "needs an argument named block"),
    ("pool: alloc f(size", r"expected ','"),
    ("pool: alloc f(size_t size)", "one word"),
    ("pool: alloc void *f(size)", "leave out its return type"),
    ("pool: alloc a::b<int>::f(size)", "glob of its symbol"),
    ("pool: exit f(size)", "one of alloc"),
    ("malloc: alloc f(size)", "choose another"),
    ("# nothing", "names no function"),
])
def test_a_wrong_hook_is_refused(tmp_path, spec, remedy):
    result = run(MEMTRACKD, "run", "--hook", spec, "--", "true")
    assert result.returncode == 125 and remedy in result.stderr and result.stderr.count("\n") == 1
    assert not list(tmp_path.glob("*.db"))


def assert_declared_heap(recording):
    assert counts(recording, "tiles", "declared_heap.c", "tile") == (2 * LEAKS, LEAKS)
    assert heaps_of(recording)["tiles"]["reserved_bytes"] == 2 * LEAKS * 64
    between = recording.rows("hotspots", "--from", "filling", "--to", "filled", "--by", "heap")
    assert [(row["heap"], row["allocs"]) for row in between] == [("tiles", 2 * LEAKS), ("malloc", 1)]
    assert recording.table("SELECT size, count(*) FROM live_blocks WHERE size BETWEEN 11 AND 15 GROUP BY 1") == [
        (11, LEAKS), (13, LEAKS), (15, LEAKS)]
    assert recording.warnings("paused")


def test_the_header(record):
    assert_declared_heap(record(program("declared_heap")))


@pytest.mark.tuned
def test_the_header_after_an_attach():
    assert_declared_heap(attach_until_exit([program("declared_heap")])[0])


@pytest.mark.parametrize("flags", ["gcc -std=c89 -pedantic", "gcc -flto -O2 -Wl,--gc-sections", "g++ -xc++ -std=c++98"])
def test_the_header_needs_no_library_and_survives_stripping(record_once, tmp_path, flags):
    (tmp_path / "one.c").write_text(
        '#include <memtrack.h>\nvoid two(void);\nint main(void) { memtrack_mark("one"); two(); return 0; }\n')
    (tmp_path / "two.c").write_text('#include <memtrack.h>\nvoid two(void) { memtrack_mark("two"); }\n')
    output_of(*flags.split(), "-Wall", "-Wextra", "-Werror", "-s", f"-I{SOURCE}/lib/tracer", "one.c", "two.c")
    assert record_once("./a.out").table("SELECT name FROM marks ORDER BY rowid") == [("one",), ("two",)]


def test_a_component_is_told_by_namespace_and_can_be_added(record_once, tmp_path):
    recording = record_once(program("private_pools"))
    (tmp_path / "rules.txt").write_text("component My Store: function store::*\n")
    rows = recording.rows("hotspots", "--by", "component", "--wrappers", "rules.txt", "--sort", "bytes")
    assert [(row["component"], row["bytes"]) for row in rows[:1]] == [("My Store", 3 * MIB)]
    assert "private_pools" in [row["component"] for row in rows]
