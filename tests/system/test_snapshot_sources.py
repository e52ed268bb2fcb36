"""What a snapshot reads: a live process, which it must not harm, or a core file."""

import gzip
import os
import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest
from attaching import AS_NOBODY, WRONG_CALL, assert_one_line, build
from harness import (BUILD, MEMTRACK, MIB, Process, children_of, has_ended, output_of, program, run, status_of,
                     stopped, threads_of, tool, wait_until)
from snapshotting import Target, snapshot
from test_out_of_memory import memory_limit

pytestmark = [pytest.mark.ptrace, pytest.mark.unprivileged]

SESSIONS = """
    import threading
    class Session:
        def __init__(self): self.data = bytearray(b"x" * 1000)
    KEPT = [Session() for _ in range(5000)]
    def serve():
        history = [bytearray(b"y" * 1000) for _ in range(3000)]
        started.set()
        threading.Event().wait()
    started = threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    started.wait()
"""


def answer(taken):
    paths = ("__main__.KEPT", "history in serve()")
    return [taken.objects("Session"), *(taken.holder(path)["retained_bytes"] for path in paths)]


def assert_refused(target, pattern, memtrack=MEMTRACK, **options):
    assert_one_line(run(memtrack, "snapshot", target, **options), WRONG_CALL, pattern)


def await_sleep(pid):
    wait_until(lambda: all(thread["State"].startswith("S") for thread in threads_of(pid)))


def dump_by_gdb(target):
    output_of(tool("gcore", "gdb"), "-o", "core", target.pid)
    return Path(f"core.{target.pid}")


def dump_by_kernel(target):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if re.match(r"[|@]|.*/", pattern) or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("not applicable: this machine keeps core files elsewhere, or limits their size")
    before = set(Path().iterdir())
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    os.kill(target.pid, signal.SIGABRT)
    target.wait()
    (core,) = set(Path().iterdir()) - before
    return core


@pytest.mark.parametrize("dump", [dump_by_gdb, dump_by_kernel], ids=["gdb", "kernel"])
def test_a_core_file_gives_what_its_process_did(dump):
    with Target.python(SESSIONS, env={"MALLOC_ARENA_MAX": 1}) as target:
        live = target.snapshot()
        core = snapshot(dump(target))
    assert live.objects("Session")["count"] == 5000
    assert answer(core) == answer(live)
    assert core.totals()["anonymous_bytes"] == pytest.approx(live.totals()["anonymous_bytes"], rel=0.15)
    assert core.table("SELECT pid FROM processes") == [(target.pid,)]


def test_a_core_file_that_is_cut_short_says_so():
    with Target.python("KEPT = [bytearray(b'x' * 1000) for _ in range(5000)]") as target:
        core = dump_by_kernel(target)
    os.truncate(core, core.stat().st_size - 2 * MIB)
    assert "missing and was not read" in " ".join(snapshot(core).result.stdout.split())
    os.truncate(core, 100)
    assert_refused(core, "is cut short or damaged.*; dump it again")


def test_a_core_files_module_is_used_only_if_it_is_the_same_build():
    os.mkdir("bin")
    python = Path(shutil.copy(os.path.realpath(sys.executable), "bin/python"))
    if "libpython" in output_of("ldd", python):
        pytest.skip("not applicable: this Python's types are in a library")
    with Target.python(SESSIONS, python=python, env={"PYTHONHOME": sys.base_prefix, "MALLOC_ARENA_MAX": 1}) as target:
        core = dump_by_kernel(target)
    python.rename("kept")
    shutil.copy(program("puppet"), python)
    without = snapshot(core)
    assert without.objects("Session")["count"] == 0
    assert re.fullmatch(r"(?s)\S*/bin/python is gone or has changed.*beside it\.", without.totals()["notes"])
    os.rename("kept", "python")
    assert snapshot(core).objects("Session")["count"] == 5000


def test_files_that_are_not_cores_of_this_machine_are_refused():
    header = bytearray(program("puppet").read_bytes()[:64])
    header[16:20] = (4).to_bytes(2, sys.byteorder) + (22).to_bytes(2, sys.byteorder)  # a core file of an IBM Z
    Path("foreign").write_bytes(header)
    Path("packed").write_bytes(gzip.compress(header))
    os.mkfifo("pipe")
    assert_refused("foreign", "another kind of processor; read it")
    assert_refused("packed", "is compressed; unpack it with 'gzip -d'")
    assert_refused("pipe", "is not a regular file")
    assert_refused(program("puppet"), "is not a core file; give a pid")


def test_a_container_with_a_program_that_has_been_deleted():
    unshare = [tool("unshare", "util-linux"), "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    if (probe := run(*unshare, "true")).returncode != 0:
        pytest.skip(f"not applicable: namespaces cannot be made here: {probe.stderr.strip()}")
    os.mkdir("inside")
    script = 'mount -t tmpfs none inside && cp -L "$0" inside/python && exec inside/python "$@"'
    code = f"{SESSIONS}\n    import os; os.unlink('inside/python')"
    with Target.python(code, prefix=[*unshare, "sh", "-c", script], env={"PYTHONHOME": sys.base_prefix}) as container:
        (pid,) = children_of(container.pid)
        taken = snapshot(pid)
    assert taken.objects("Session")["count"] == 5000
    assert taken.holder("__main__.KEPT")["retained_bytes"] > 5_000_000


@pytest.mark.root
def test_a_user_who_is_not_root_finds_the_libraries_of_a_chroot(public):
    unshare = [tool("unshare", "util-linux"), "--mount"]
    if (probe := run(*unshare, "true")).returncode != 0:
        pytest.skip(f"not applicable: namespaces cannot be made here: {probe.stderr.strip()}")
    (public / "root").mkdir()
    script = 'mount --rbind / "$0" && exec chroot --userspec=65534:65534 "$0" "$@"'
    library = shutil.copy(BUILD / "tests/programs/native/libpredictor.so", public)
    command = shutil.copy(program("plugin_host"), public), "open", library, "run"
    with Target(*unshare, "sh", "-c", script, public / "root", *command, word="waiting") as target:
        report = output_of(public / "memtrack", "snapshot", target.pid, "--top", 0, cwd=public, **AS_NOBODY)
    assert "engine::constants()::known" in report  # Only the file has the name of a static variable.


def memory_of(pid):
    """Pss_Anon would rise if a page that is shared after a fork were copied."""
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return re.findall(r"(?m)^(?:Rss|Pss_Anon):.*", rollup), status_of(pid)["VmPTE"]


@pytest.mark.parametrize("flags", [[], pytest.param(["--stop"], marks=pytest.mark.tuned)], ids=str)
def test_the_targets_memory_does_not_rise(flags):
    code = """
        import mmap, os, signal
        KEPT = [bytearray(b"x" * 1000) for _ in range(5000)]
        reserved = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)
        untouched = mmap.mmap(-1, 1 << 28, mmap.MAP_PRIVATE), mmap.mmap(-1, 1 << 28, mmap.MAP_SHARED)
        many = [mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 1 + index % 2 * 2) for index in range(20_000)]
        with open("file", "w+b") as file:
            file.truncate(1 << 26)
            mapped = [mmap.mmap(file.fileno(), 0, kind) for kind in (mmap.MAP_PRIVATE, mmap.MAP_SHARED)]
        if not os.fork():
            signal.pause()
    """
    with Target.python(code) as target:
        for pid in (target.pid, *children_of(target.pid)):
            await_sleep(pid)
        before = memory_of(target.pid)
        assert target.snapshot(*flags).holder("__main__.KEPT")["retained_bytes"] > 5_000_000
        assert memory_of(target.pid) == before


def test_a_mapped_file_is_not_charged_like_shared_memory():
    code = """
        import mmap
        MEMORY = mmap.mmap(-1, 1 << 23)
        with open("file", "w+b") as file:
            file.truncate(1 << 23)
            FILE = mmap.mmap(file.fileno(), 0)
        MEMORY[:] = FILE[:] = b"x" * (1 << 23)
    """
    with Target.python(code) as target:
        assert [row["path"] for row in target.snapshot().holders() if row["retained_bytes"] >= 8 * MIB] == [
            "__main__.MEMORY"]


def snapshot_under_limit(target, size):
    with memory_limit(size) as prefix:
        return run(*prefix, MEMTRACK, "snapshot", target.pid, "-o", "limited.db", "--force")


def test_a_reader_with_little_room_counts_what_it_can_and_says_so():
    with Target.python("SMALL = [float(n) for n in range(600_000)]; LARGE = bytearray(50 << 20)") as target:
        result = snapshot_under_limit(target, 16 * MIB)
        assert result.returncode == 0, result.stderr
        assert re.search(r"(?m)^ *50\.\d MiB", result.stdout)
        assert re.search("counts are too low.*outside the job's memory limit", " ".join(result.stdout.split()))
        assert_one_line(snapshot_under_limit(target, 7 * MIB), WRONG_CALL, "only .* is left under the cgroup's")


def test_the_reader_gives_up_before_its_cgroup_is_full():
    """The list of mappings is read before there is a budget, and this one would not fit."""
    code = "import mmap; KEPT = [mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 1 + n % 2 * 2) for n in range(60_000)]"
    with Target.python(code) as target:
        result = snapshot_under_limit(target, 16 * MIB)
    assert_one_line(result, WRONG_CALL, "gave up reading .* from outside that limit")
    assert not list(Path().glob("limited.db*"))


@pytest.mark.tuned
def test_hundreds_of_threads_notice_nothing():
    """The calls are made through ctypes, since Python itself would hide an EINTR."""
    code = """
        import ctypes, os, select, signal, threading
        libc = ctypes.CDLL(None)
        poller = select.epoll()
        def wait():
            libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(64), 1, -1)
            os._exit(1)
        threading.stack_size(1 << 18)
        for _ in range(300):
            threading.Thread(target=wait, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        ready()
        assert signal.sigpending() == {signal.SIGUSR1}
    """
    with Target.python(code) as target:
        await_sleep(target.pid)
        assert target.snapshot().totals()["held_ms"] > 0
        await_sleep(target.pid)
        assert {thread["TracerPid"] for thread in threads_of(target.pid)} == {"0"}
        target.step()


@pytest.mark.tuned
def test_a_stopped_process_stays_stopped():
    with Target.python("") as target:
        with stopped(target.pid):
            assert target.snapshot().totals()["held_ms"] > 0
            wait_until(lambda: status_of(target.pid)["State"].startswith("T"))
        assert target.finish().returncode == 0


@pytest.mark.tuned
def test_the_process_goes_on_if_the_reader_is_killed():
    with Target.python("KEPT = [[] for _ in range(1_000_000)]") as target:
        with Process(MEMTRACK, "snapshot", target.pid, "--stop") as reader:
            wait_until(lambda: status_of(target.pid)["TracerPid"] != "0" or has_ended(reader.pid))
            os.kill(reader.pid, signal.SIGKILL)
        assert target.finish().returncode == 0


@pytest.mark.tuned
def test_a_process_under_a_debugger_is_read_and_has_nothing_lost():
    code = "import ctypes; KEPT = bytearray(1 << 20); [ctypes.CDLL(None).malloc(50_000) for _ in range(50)]"
    with Target.python(code, prefix=[tool("strace", "strace"), "-o", os.devnull, "-e", "trace=none"]) as debugger:
        (pid,) = children_of(debugger.pid)
        taken = snapshot(pid)
        assert_one_line(run(MEMTRACK, "snapshot", pid, "--stop"), WRONG_CALL, r"traced by pid .*strace")
    assert taken.holder("__main__.KEPT")["retained_bytes"] > MIB
    assert {row["kind"] for row in taken.holders()} == {"reachable"}
    assert "could not be paused" in taken.totals()["notes"]


def test_a_zombie_and_a_kernel_thread_are_refused():
    with Process("true") as zombie:
        wait_until(lambda: has_ended(zombie.pid))
        assert_refused(zombie.pid, "it is a zombie")
    assert_refused(zombie.pid, "there is no such process; find its pid")
    if status_of(2).get("Name") == "kthreadd":
        assert_refused(2, "it is a kernel thread; name a program")


@pytest.mark.root
def test_another_users_process_is_refused(public):
    with Target.python("") as target:
        assert_refused(target.pid, "belongs to user 0; .* as that user, or with sudo", public / "memtrack", cwd=public,
                       **AS_NOBODY)


@pytest.mark.tuned
def test_a_32_bit_process_is_refused():
    with Target(build("gcc", "gcc-multilib", "puppet.c", "narrow", "-m32"), word="done") as target:
        assert_refused(target.pid, "it is a 32-bit program.*; use a 64-bit build")
