"""memtrack doctor. Where it can, each test asks the real loader too, and compares."""

import contextlib
import csv
import importlib.util
import io
import json
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import MEMTRACK, Process, Recorder, has_ended, output_of, plugin, program, run, tool, wait_until
from libraries import caller, debian, executable, library, with_static_tls

WRONG_CALL = 2
TLS_ERROR = "cannot allocate memory in static TLS block"
NOBODY = 65534

# Each argument is a library, with a prefix for how to open it. This prints the failures, and waits for its input.
OPENER = """\
import ctypes, os, sys
MODES = {"": os.RTLD_LOCAL, "global": os.RTLD_GLOBAL, "deep": os.RTLD_DEEPBIND}
for argument in sys.argv[1:]:
    mode, _, path = argument.rpartition(":")
    try:
        ctypes.CDLL(path, MODES[mode])
    except OSError as error:
        print(error)
print("ready", flush=True)
sys.stdin.read()
"""

# Opens each argument lazily, and calls its function `call`. With CLOSE set, it closes each again instead.
LAZY_HOST = """\
#include <dlfcn.h>
#include <stdlib.h>
int main(int count, char **paths) {
    for (int index = 1; index < count; index++) {
        void *handle = dlopen(paths[index], RTLD_LAZY);
        int (*call)(void) = handle ? dlsym(handle, "call") : 0;
        if (handle && getenv("CLOSE")) dlclose(handle); else if (call) call();
    }
}
"""

OWN_NEW = """\
#include <cstddef>
static char pool[4096];
static size_t used;
void *operator new(size_t size) { used += size; return pool + used - size; }
void operator delete(void *) noexcept { used = used * 3 % 1024; }
void operator delete(void *, size_t) noexcept { used = used * 5 % 1024; }
"""
USES_NEW = "int *make() { return new int; } void drop(int *number) { delete number; }"


def doctor(*arguments, **options):
    report = json.loads(output_of(MEMTRACK, "doctor", "--json", *arguments, **options))
    assert (report["format"], report["complete"]) == (1, True)
    assert all(row["message"] and row["advice"] for row in report["rows"])
    return report["rows"]


def of_kind(rows, kind):
    return [row for row in rows if row["kind"] == kind]


def only(rows, kind):
    found = of_kind(rows, kind)
    assert len(found) == 1, rows
    return found[0]


def problems(rows):
    return [row for row in rows if row["severity"] in ("error", "warning")]


def opener(*libraries):
    Path("opener.py").write_text(OPENER)
    return [sys.executable, "-S", "opener.py", *libraries]


def loader_errors(*libraries, **options):
    return output_of(*opener(*libraries), **options).removesuffix("ready\n")


@contextlib.contextmanager
def running(*command, **options):
    with Process(*command, **options) as process:
        process.expect("ready\n")
        yield process.pid


def recorded(*command, **options):
    return Recorder(tempfile.mkdtemp(dir=Path.cwd()))(*command, compare=False, **options)


def examine(source, *libraries):
    """The findings for a Python that opens these."""
    if source == "files":
        return doctor(sys.executable, *libraries)
    if source == "recording":
        return doctor(recorded(*opener(*libraries)).path)
    with running(*opener(*libraries)) as pid:
        return doctor("--pid", pid)


any_source = pytest.mark.parametrize("source", ["files", "recording", pytest.param("live", marks=pytest.mark.ptrace)])
files_and_recording = pytest.mark.parametrize("source", ["files", "recording"])


@files_and_recording
def test_a_plugin_linked_to_jemalloc_does_not_fit_in_static_tls(source):
    framework = caller("framework.so", "mallocx", debian("libjemalloc.so.2"))
    assert TLS_ERROR in loader_errors(framework)
    (row,) = problems(examine(source, framework))
    assert (row["kind"], row["modules"]) == ("static_tls", ["libjemalloc.so.2", "framework.so"])
    (size,) = re.findall(r"TLS(?: +\S+){4} +(\S+)", output_of("readelf", "-lW", debian("libjemalloc.so.2")))
    assert f"libjemalloc.so.2 ({int(size, 16)} bytes)" in row["message"]
    assert ("from opener.py:6 failed" if source == "recording" else "will fail") in row["message"]

    remedies = re.findall(r"(LD_PRELOAD|GLIBC_TUNABLES)=(\S*[^.\s])", row["advice"])
    assert len(remedies) == 2
    for name, value in remedies:
        assert loader_errors(framework, env={name: value}) == ""
        assert of_kind(doctor(sys.executable, framework, env={name: value}), "static_tls") == []
    assert "--allocator=jemalloc" in row["advice"]
    recording = recorded(*opener(framework), flags=["--allocator=jemalloc"])
    assert recording.result.stdout == "ready\n"
    assert problems(doctor(recording.path)) == []


@pytest.mark.parametrize("tunables", ["", "glibc.rtld.nns=2:glibc.rtld.optional_static_tls=0x1000"])
def test_the_room_in_static_tls_is_right_to_the_byte(tunables):
    environment = {"GLIBC_TUNABLES": tunables, "LD_PRELOAD": with_static_tls("preloaded.so", 20, 128)}
    first = with_static_tls("first.so", 300)
    use = only(doctor("--verbose", sys.executable, first, env=environment), "static_tls")
    assert "Taken by first.so (300 bytes)" in use["message"]
    room = int(re.findall(r"(\d+) of the", use["message"])[0])
    for size, fails in ((room, False), (room + 1, True)):
        second = with_static_tls("second.so", size)
        assert (TLS_ERROR in loader_errors(first, second, env=environment)) == fails
        rows = problems(doctor(sys.executable, first, second, env=environment))
        assert [row["modules"] for row in rows] == [["second.so", "first.so"]] * fails


def test_static_tls_is_charged_to_the_library_that_has_the_variable():
    owner = library("owner.so", "__thread char block[4000];")
    user = library("user.so", 'extern __thread char block[] __attribute__((tls_model("initial-exec")));'
                              "char *address(void) { return block; }", owner, "-Wl,-rpath,$ORIGIN")
    assert loader_errors(owner) == "" and doctor(owner) == []
    assert TLS_ERROR in loader_errors(user)
    assert only(doctor(user), "static_tls")["modules"] == ["owner.so", "user.so"]


@pytest.mark.ptrace
def test_a_dlopen_is_predicted_for_a_live_process():
    first, second = with_static_tls("first.so", 1000), with_static_tls("second.so", 1000)
    assert problems(doctor(sys.executable, second)) == []
    with running(*opener(first)) as pid:
        row = only(doctor("--pid", pid, second), "static_tls")
    assert (row["pid"], row["modules"]) == (pid, ["second.so", "first.so"])


@files_and_recording
def test_a_missing_library_is_named_with_who_needs_it_and_where_the_loader_looks(source):
    runtime = library("elsewhere/libiomp5.so.9")
    threads = library("lib/threads.so", "", runtime, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/wrong")
    framework = library("framework.so", "", threads, "-Wl,-rpath,$ORIGIN/lib")
    assert "libiomp5.so.9: cannot open" in loader_errors(framework)
    # That the library is opened by its path straight afterwards does not save the first dlopen.
    (row,) = problems(examine(source, framework, runtime))
    assert (row["kind"], row["modules"]) == ("missing_library", ["threads.so", "framework.so", "libiomp5.so.9"])
    assert re.search("lib/wrong .RUNPATH of threads.so.*/etc/ld.so.cache.*/usr/lib", row["message"])
    assert "LD_LIBRARY_PATH" in row["advice"] and "OpenMP" in row["advice"]
    assert doctor(framework, env={"LD_LIBRARY_PATH": runtime.parent}) == []


@pytest.mark.parametrize("tags, is_inherited", [("disable", True), ("enable", False)])
def test_an_rpath_is_inherited_and_a_runpath_is_not(tags, is_inherited):
    middle = library("lib/middle.so", "", library("lib/inner.so"))
    outer = library("outer.so", "", middle, f"-Wl,--{tags}-new-dtags,-rpath,${{ORIGIN}}/lib")
    assert (loader_errors(outer) == "") == is_inherited
    assert (doctor(outer) == []) == is_inherited


def test_the_search_passes_a_foreign_file_and_stops_at_a_broken_one():
    needed = library("good/needed.so")
    user = library("user.so", "", needed)
    contents = needed.read_bytes()
    Path("bad").mkdir()
    environment = {"LD_LIBRARY_PATH": "bad:good"}
    Path("bad/needed.so").write_bytes(contents[:4] + b"\1" + contents[5:])
    assert loader_errors(user, env=environment) == "" and doctor(user, env=environment) == []
    assert "Passed over" in only(doctor(user, env={"LD_LIBRARY_PATH": "bad"}), "missing_library")["message"]
    Path("bad/needed.so").write_text("text " * 100)
    assert "invalid ELF header" in loader_errors(user, env=environment)
    assert "bad/needed.so is not an ELF file" in only(doctor(user, env=environment), "missing_library")["message"]


@files_and_recording
def test_an_undefined_symbol_is_named_and_a_weak_one_is_not(source):
    user = library("user.so", "namespace ml { void absent(int); } __attribute__((weak)) void optional();"
                              "void call() { optional(); ml::absent(1); }", language="c++")
    assert "undefined symbol: _ZN2ml6absentEi" in loader_errors(user)
    (row,) = problems(examine(source, user))
    assert (row["kind"], row["severity"], row["modules"]) == ("undefined_symbol", "error", ["user.so"])
    assert "needs ml::absent(int) [_ZN2ml6absentEi], which" in row["message"] and "looks in python" in row["message"]


@files_and_recording
def test_a_symbol_version_that_the_library_lacks(source):
    for folder, version in (("new", "API_2"), ("old", "API_1")):
        Path("versions").write_text(f"{version} {{ global: work; }};")
        library(f"{folder}/api.so", "int work(void) { return 0; }", "-Wl,--version-script=versions")
    user = caller("user.so", "work", "new/api.so", "-Wl,-rpath,$ORIGIN/old")
    assert "version `API_2' not found" in loader_errors(user)
    (row,) = problems(examine(source, user))
    assert row["kind"] == "undefined_symbol" and re.search("API_2 of api.so.*old/api.so", row["message"])


def test_a_threading_layer_cannot_reach_an_openmp_that_was_opened_locally():
    runtime, layer = debian("libomp.so.5"), caller("layer.so", "omp_get_max_threads", "-Wl,-z,lazy")
    assert "undefined symbol: omp_get_max_threads" in loader_errors(runtime, layer)
    killed = recorded(executable("host", LAZY_HOST, "-ldl"), runtime, layer, status=127)
    for rows in (doctor(sys.executable, runtime, layer), doctor(killed.path)):
        row = only(rows, "undefined_symbol")
        assert (row["severity"], row["modules"]) == ("error", ["layer.so", "libomp.so.5"])
        assert "RTLD_GLOBAL" in row["advice"] and "MKL_THREADING_LAYER" in row["advice"]
    assert problems(examine("recording", f"global:{runtime}", layer)) == []


def test_an_extension_alone_may_leave_symbols_to_python():
    extension = caller("extension.so", "Py_IsInitialized")
    assert doctor(extension) == []
    assert only(doctor(program("leak"), extension), "undefined_symbol")["modules"] == ["extension.so"]


def test_plugins_that_are_closed_again_are_no_failures_and_no_rivals():
    plugins = [caller("gnu.so", "omp_get_max_threads", debian("libgomp.so.1")), with_static_tls("big.so", 1200),
               with_static_tls("other.so", 1200), library("twin.so", "void GOMP_parallel(void) {}")]
    recording = recorded(executable("host", LAZY_HOST, "-ldl"), *plugins * 50, env={"CLOSE": 1})
    assert recording.value("SELECT count(unloaded_ms) FROM modules WHERE name = 'other.so'") == 50
    assert problems(doctor(recording.path)) == []


def blas_user(name, blas):
    return caller(name, "dgemm_", blas, f"-Wl,-rpath,{blas.parent}")


@any_source
def test_two_blas_libraries_and_who_is_bound_to_whom(source):
    fast = blas_user("fast.so", debian("libopenblas.so.0"))
    plain = blas_user("plain.so", debian("blas/libblas.so.3"))
    both = library("both.so", "", fast, plain, "-Wl,-rpath,$ORIGIN")
    bindings = run(*opener(both), env={"LD_DEBUG": "bindings"}).stderr
    assert re.search(r"plain.so \[0\] to \S*libopenblas.so.0 .*`dgemm_'", bindings)
    row = only(examine(source, both), "symbol_clash")
    assert row["severity"] == "warning" and row["modules"][:2] == ["libopenblas.so.0", "libblas.so.3"]
    assert "Bound to libopenblas.so.0: fast.so, plain.so and libblas.so.3." in row["message"]
    assert "plain.so was linked to libblas.so.3 but gets dgemm_ from libopenblas.so.0" in row["message"]
    assert ("read from the GOTs" in row["message"]) == (source == "live")


@pytest.mark.ptrace
@pytest.mark.parametrize("first, second, crosses", [("", "", False), ("global", "", True), ("global", "deep", False)])
def test_live_bindings_show_how_each_library_was_opened(first, second, crosses):
    fast = blas_user("fast.so", debian("libopenblas.so.0"))
    plain = blas_user("plain.so", debian("blas/libblas.so.3"))
    row = only(examine("live", f"{first}:{fast}", f"{second}:{plain}"), "symbol_clash")
    assert row["severity"] == ("warning" if crosses else "note")
    assert ("Bound to libblas.so.3: plain.so." in row["message"]) != crosses


@any_source
def test_nothing_is_reported_once_one_copy_is_hidden(source):
    code = "void dgemm_(void) {} void GOMP_parallel(void) {} void call(void) { dgemm_(); GOMP_parallel(); }"
    Path("hidden.map").write_text("{ global: call; local: *; };")
    shared = [debian("openblas-pthread/libblas.so.3"), debian("libgomp.so.1")]
    kinds = {"symbol_clash", "duplicate_runtime"}
    assert kinds <= {row["kind"] for row in doctor(*shared, library("open.so", code))}
    rows = examine(source, *shared, library("hidden.so", code, "-Wl,--version-script=hidden.map"))
    assert [row for row in rows if row["kind"] in kinds] == []


@pytest.mark.parametrize("flags, crosses", [([], True), (["-Wl,-Bsymbolic"], False)])
def test_a_symbolic_library_keeps_its_own_functions(flags, crosses):
    own = library("own.so", "int dgemm_(void) { return 0; } int call(void) { return dgemm_(); }", *flags)
    row = only(doctor(library("both.so", "", debian("libopenblas.so.0"), own, "-Wl,-rpath,$ORIGIN")), "symbol_clash")
    assert ("own.so gets dgemm_ from libopenblas.so.0 in place of its own" in row["message"]) == crosses


@any_source
def test_two_openmp_runtimes(source):
    gnu = caller("gnu.so", "omp_get_max_threads", debian("libgomp.so.1"))
    llvm = caller("llvm.so", "omp_get_max_threads", debian("libomp.so.5"))
    (row,) = problems(examine(source, gnu, llvm))
    assert (row["kind"], row["modules"]) == ("duplicate_runtime", ["libgomp.so.1", "libomp.so.5", "gnu.so", "llvm.so"])
    assert "Bound to libgomp.so.1: gnu.so. Bound to libomp.so.5: llvm.so." in row["message"]


@pytest.mark.parametrize("first", ["libgomp.so.1", "libomp.so.5"])
def test_symbol_versions_decide_between_openmp_runtimes(first):
    llvm = caller("llvm.so", "omp_get_max_threads", debian("libomp.so.5"))
    gnu = caller("gnu.so", "omp_get_max_threads", debian("libgomp.so.1"))
    both = library("both.so", "", debian(first), gnu, llvm, "-Wl,-rpath,$ORIGIN")
    message = only(doctor(both), "duplicate_runtime")["message"]
    bindings = run(*opener(both), env={"LD_DEBUG": "bindings"}).stderr
    real = dict(re.findall(r"/(gnu.so|llvm.so) \[0\] to \S*/(\S+) .*`omp_get_max_threads'", bindings))
    assert real == {"gnu.so": first, "llvm.so": "libomp.so.5"}
    for user, runtime in real.items():
        assert re.search(f"Bound to {runtime}: [^:]*{user}", message)


def test_two_copies_of_one_library_are_told_apart_by_their_paths():
    copy = Path(shutil.copy(debian("libgomp.so.1"), "libgomp.so.1")).resolve()
    row = only(doctor(debian("libgomp.so.1"), copy), "duplicate_runtime")
    assert f"{debian('libgomp.so.1')} and {copy} are copies" in row["message"]


@any_source
def test_a_module_that_overrides_new_and_delete(source):
    earlier = library("earlier.so", USES_NEW, language="c++")
    helper = library("helper.so", USES_NEW, language="c++")
    greedy = library("greedy.so", OWN_NEW + USES_NEW, helper, "-Wl,-rpath,$ORIGIN", language="c++")
    row = only(examine(source, earlier, greedy), "allocator_override")
    assert (row["severity"], row["modules"]) == ("warning", ["greedy.so", "helper.so"])
    assert "new comes from greedy.so for greedy.so and helper.so." in row["message"]
    assert re.search(r"new comes from libc.so.6 \(glibc\) for earlier.so", row["message"])
    assert "malloc comes from libc.so.6 (glibc) for every module" in row["message"]


def test_a_symbolic_new_serves_its_module_even_when_the_runtime_comes_first():
    host = executable("host", USES_NEW + "int main() {}", language="c++")
    row = only(doctor(host, library("own.so", OWN_NEW + USES_NEW, "-Wl,-Bsymbolic", language="c++")),
               "allocator_override")
    assert "new comes from own.so for own.so." in row["message"] and "(glibc) for host" in row["message"]


def test_a_module_that_replaces_only_free_splits_the_pair():
    code = "void *malloc(unsigned long size) { return 0; } void free(void *block) {}"
    Path("versions").write_text("{ global: free; local: *; };")
    half = library("half.so", code, "-Wl,--version-script=versions")
    host = executable("host", "#include <stdlib.h>\nint main(void) { free(malloc(1)); }", half, "-Wl,-rpath,$ORIGIN")
    messages = [row["message"] for row in problems(doctor(host))]
    assert "host gets malloc from libc.so.6 (glibc) but free from half.so." in messages


def test_a_hidden_new_serves_only_its_module():
    row = only(doctor(library("other.so", USES_NEW, language="c++"), plugin("own_new")), "allocator_override")
    assert (row["severity"], row["modules"]) == ("note", ["own_new.so"])
    assert "own_new.so hides its own new" in row["message"]


@any_source
def test_mimalloc_in_a_plugin_gets_new_but_not_malloc(source):
    user = library("user.so", USES_NEW, debian("libmimalloc.so.2"), language="c++")
    row = only(examine(source, user), "allocator_override")
    assert "malloc comes from libc.so.6 (glibc)" in row["message"]
    assert "new comes from libmimalloc.so.2 (mimalloc)" in row["message"] and "user.so" in row["modules"]


def test_two_allocators_in_one_program():
    host = executable("host", "void *malloc(unsigned long); int main(void) { return !malloc(1); }",
                      debian("libmimalloc.so.2"), debian("libjemalloc.so.2"))
    row = only(doctor(host), "symbol_clash")
    assert row["modules"][:2] == ["libmimalloc.so.2", "libjemalloc.so.2"]
    assert "Bound to libmimalloc.so.2: host" in row["message"]


def test_a_private_jemalloc_is_found_with_or_without_symbols():
    private = caller("private.so", "mallocx", debian("libjemalloc_pic.a"), "-Wl,--exclude-libs,ALL", "-lm", "-lstdc++")
    environment = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"}
    assert "private.so (jemalloc) hides" in only(doctor(private, env=environment), "allocator_override")["message"]
    output_of("strip", private)
    assert "strings of jemalloc" in only(doctor(private, env=environment), "blind_spot")["message"]


def test_a_static_program_is_a_blind_spot():
    assert "linked statically" in only(doctor(program("leak_static")), "blind_spot")["message"]


def test_files_of_a_recording_that_are_gone_or_changed_are_named():
    gone = library("gone.so", "int work(void) { return 0; }")
    user, changed = caller("user.so", "work", gone, "-Wl,-rpath,$ORIGIN"), library("changed.so")
    recording = recorded(*opener(user, changed))
    assert problems(doctor(recording.path)) == []
    gone.unlink()
    caller("changed.so", "absent")
    (row,) = problems(doctor(recording.path))
    assert (row["kind"], row["modules"]) == ("blind_spot", ["gone.so", "changed.so"])
    assert "gone.so: No such file" in row["message"] and "changed.so has changed" in row["message"]


def test_a_forked_child_inherits_the_static_tls_that_its_parent_took():
    first, second = with_static_tls("first.so", 1000), with_static_tls("second.so", 1000)
    recording = recorded(sys.executable, "-S", "-c", f"import ctypes, os\nctypes.CDLL('{first}')\n"
                                                     f"os.wait() if os.fork() else ctypes.CDLL('{second}')")
    assert TLS_ERROR in recording.result.stderr
    (row,) = problems(doctor(recording.path))
    assert row["modules"] == ["second.so", "first.so"]
    assert row["pid"] == recording.value("SELECT pid FROM processes WHERE origin = 'fork'")
    assert problems(doctor(recording.path, "--pid", recording.value("SELECT pid FROM processes WHERE id = 1"))) == []


@pytest.mark.root
@pytest.mark.ptrace
def test_a_process_whose_memory_is_closed_is_judged_by_its_mappings():
    setpriv = tool("setpriv", "util-linux")
    script = f"import ctypes\nfor path in '{debian('libgomp.so.1')}', '{debian('libomp.so.5')}': ctypes.CDLL(path)\n"
    script += "print('ready'); input()"
    with running(setpriv, f"--reuid={NOBODY}", sys.executable, "-c", script, cwd="/") as pid:
        text = output_of(setpriv, "--bounding-set=-dac_override,-dac_read_search", MEMTRACK, "doctor", "--pid", pid)
    assert "2 OpenMP runtimes" in text and "derived from a likely load order" in text and "1 warning." in text


@pytest.mark.slow
@pytest.mark.ptrace
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is missing: apt-get install python3-torch")
def test_a_healthy_pytorch_gets_a_short_calm_report():
    script = "import os, torch; torch.ones(99, 99) @ torch.ones(99, 99); print(os.getpid(), 'ready'); input()"
    recorder = Recorder(Path.cwd())
    with recorder.start(sys.executable, "-u", "-c", script) as process:
        pid = process.expect(r"(\d+) ready")[1]
        live = output_of(MEMTRACK, "doctor", "--pid", pid)
        assert "libtorch_cpu" in output_of(MEMTRACK, "doctor", "--pid", pid, "--verbose")
        process.send()
        assert process.finish().returncode == 0
    for text in (live, output_of(MEMTRACK, "doctor", recorder.path, "--pid", pid)):
        assert "no problem found" in text and text.count("\n") <= 20 and len(text) < 2000, text


def test_nothing_that_is_inspected_is_run_or_mapped():
    mark = 'int creat(const char *, int); __attribute__((constructor)) void mark(void) { creat("ran", 0); }'
    trap = library("trap.so", mark)
    loader = executable("trap_loader", mark + "int main(void) { return 0; }", "-static-pie")
    host = executable("trap_host", "int main(void) { return 0; }", trap, f"-Wl,-rpath,$ORIGIN,-I,{loader}")
    recording = recorded(*opener(trap))
    Path("ran").unlink()
    for subject in ([host], [trap], [recording.path]):
        output_of(tool("strace", "strace"), "-fy", "-o", "calls", MEMTRACK, "doctor", *subject)
        calls = Path("calls").read_text()
        assert re.search(r"pread64\(\d+<\S*trap.so>", calls)
        assert len(re.findall(r"\b(execve|execveat|v?fork|clone3?|ptrace)\(", calls)) == 1
        assert not re.search(r"mmap\(.*/trap[._]", calls)
    assert not Path("ran").exists()


def refusal(*arguments):
    result = run(MEMTRACK, "doctor", *arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (WRONG_CALL, "", 1), result.stderr
    return result.stderr


def test_wrong_calls_and_foreign_files_get_one_line():
    good = library("good.so").read_bytes()
    cases = {
        "empty": (b"", "not an ELF file"),
        "script": (b"#!/bin/sh\n", "not an ELF file"),
        "header": (good[:30], "cut short"),
        "half": (good[:len(good) // 2], "cut short"),
        "narrow": (good[:4] + b"\1" + good[5:], "32-bit"),
        "sparc": (good[:18] + b"\x2b\0" + good[20:], "another architecture"),
        "object": (good[:16] + b"\1\0" + good[18:], "neither a program nor a shared library"),
        "database": (b"SQLite format 3\0" + good, "database"),
    }
    for name, (contents, cause) in cases.items():
        Path(name).write_bytes(contents)
        assert cause in refusal(name)
    os.mkfifo("pipe")
    assert "not a regular file" in refusal("pipe") and "not a regular file" in refusal(".")
    assert "No such file" in refusal("absent.so")
    assert "name it first" in refusal("good.so", program("leak"))
    assert "there is no process" in refusal("--pid", 2 ** 31 - 1)
    with Process("true") as zombie:
        wait_until(lambda: has_ended(zombie.pid))
        assert "has ended" in refusal("--pid", zombie.pid)
    assert "does not apply" in refusal("good.so", "--by", "module")
    assert "name a recording" in refusal()


def test_damaged_files_never_crash_it():
    intact = library("whole.so", OWN_NEW + USES_NEW, "-Wl,-z,noseparate-code", "-s", language="c++").read_bytes()
    generator = random.Random(1)
    statuses = set()
    for _ in range(120):
        contents = bytearray(intact)
        for _ in range(30):
            contents[generator.randrange(len(contents))] = generator.choice([0, 0xff, generator.randrange(256)])
        Path("damaged.so").write_bytes(contents)
        statuses.add(run(MEMTRACK, "doctor", "damaged.so").returncode)
    assert statuses == {0, WRONG_CALL}


def test_names_stay_text_in_every_format():
    name = '=evil\x1b[2J",%s.so'
    needed = executable("needed.so", "", "-shared", "-Xlinker", f"-soname={name}")
    user = library("user.so", "", needed)
    assert only(doctor(user), "missing_library")["modules"] == ["user.so", name]
    text, table = output_of(MEMTRACK, "doctor", user), output_of(MEMTRACK, "doctor", user, "--csv")
    assert "\x1b" not in text + table and "Remedy: Install =evil\\x1b[2J" in text
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["kind"], row["modules"]) == ("missing_library", 'user.so, =evil\\x1b[2J",%s.so')
