"""What an attach records, and how it ends."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from attaching import Attachment, Puppet, Server, changed_code, descriptors_of, detach, record_orders
from harness import (LEAKS, MEMTRACK, Recording, child_named, children_of, has_ended, line_of, output_of, plugin,
                     program, run, tool, wait_until)

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace, pytest.mark.unprivileged]

ALL = (LEAKS, LEAKS)
CHURNED = 100000  # as in puppet.c


@pytest.mark.parametrize("name", ["puppet", "puppet_no_pie", "puppet_no_plt"])
def test_all_allocations_after_the_attach(name, transport):
    sizes = {"calloc": 102, "realloc-null": 103, "realloc": 300000, "reallocarray": 105, "posix_memalign": 106,
             "aligned_alloc": 128, "memalign": 107, "valloc": 108, "pvalloc": 109, "strdup": 10}
    with Puppet(program(name)) as puppet:
        puppet.do("leak", "saved")
        recording = record_orders(puppet, "leak", "saved", "family", "churn", flags=[f"--transport={transport}"])
        puppet.do("leak", "no-dlerror")
        puppet.assert_ends_well()
    expected = [("leak", LEAKS, 71, LEAKS), ("saved", LEAKS, 72, LEAKS), ("churn", CHURNED, 16, 0),
                *((marker, 1, size, int(marker != "realloc-null")) for marker, size in sizes.items())]
    assert recording.table("SELECT line, allocs, bytes, live_blocks FROM sites WHERE heap = 'malloc' ORDER BY 1") == \
        sorted((line_of("puppet.c", marker), count, count * size, live) for marker, count, size, live in expected)
    assert recording.table("SELECT line, bytes, live_bytes FROM sites WHERE heap = 'mmap'") == [
        (line_of("puppet.c", "mmap"), 65536, 32768)]
    assert recording.table("SELECT pid, origin, ending, command FROM processes") == [
        (puppet.pid, "attach", "detach", str(program(name)))]
    assert "main" in recording.functions(recording.site("puppet.c", "leak")["stack_id"])


def test_stacks_through_a_patch_are_libunwinds():
    with Puppet() as puppet:
        different, compared = record_orders(puppet, "leak", "thread", "family", flags=["--self-check"]).self_check()
    assert different == 0 and compared > 2 * LEAKS


def test_debians_python():
    script = "import sys\nkept = []\nprint('done')\nfor line in sys.stdin:\n" \
             "    kept += [bytes(54321) for _ in range(100)]\n    print('done')\nsys.exit(7)"
    with Puppet(tool("/usr/bin/python3", "python3"), "-uc", script) as python:
        recording = record_orders(python, "allocate")
        python.do("allocate")
        python.assert_ends_well()
    assert recording.value("SELECT count(*) FROM live_blocks WHERE size BETWEEN 54321 AND 54400") == LEAKS


def test_blocks_from_before_are_counted_apart(transport):
    with Puppet() as puppet:
        puppet.do("hold")
        freed = record_orders(puppet, "release", "leak", flags=[f"--transport={transport}"], path="freed.db")
        puppet.do("hold")
        grown = record_orders(puppet, "grow", flags=[f"--transport={transport}"], path="grown.db")
        puppet.do("release")
        puppet.assert_ends_well()
    for recording, size in ((freed, 71), (grown, 7700)):
        assert recording.table("SELECT allocs, frees, earlier_frees, live_blocks, live_bytes FROM heaps"
                               " WHERE heap = 'malloc'") == [(LEAKS, 0, LEAKS, LEAKS, LEAKS * size)]
    for report in ("summary", "leaks", "hotspots", "peak", "modules"):
        assert any("began late" in warning for warning in freed.report(report)["warnings"])
        result = run(MEMTRACK, report, freed.path)
        assert "began late" in result.stdout + result.stderr


def test_plugins_opened_after_the_attach(transport):
    with Puppet() as puppet:
        recording = record_orders(puppet, f"open {plugin('constructor_leak')}", f"open {plugin('first_twin')}", "run",
                                  "close", f"open {plugin('second_twin')}", "run", flags=[f"--transport={transport}"])
        puppet.assert_ends_well()
    for name, function in (("constructor_leak", "leak_at_load"), ("first_twin", "leak_in_first"),
                           ("second_twin", "leak_in_second")):
        site = recording.site(f"plugins/{name}.c", "leak")
        assert (site["module"], site["function"], site["live_blocks"]) == (f"{name}.so", function, LEAKS)
        assert "main" in recording.functions(site["stack_id"])


def test_a_plugin_that_is_swapped_between_two_attaches():
    with Puppet() as puppet:
        record_orders(puppet, f"open {plugin('first_twin')}", "run", path="first.db")
        puppet.do("close", f"open {plugin('second_twin')}")
        recording = record_orders(puppet, "run")
        puppet.assert_ends_well()
    site = recording.site("plugins/second_twin.c", "leak")
    assert site["live_blocks"] == LEAKS and "main" in recording.functions(site["stack_id"])


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_file_that_changed_before_the_attach_never_lends_its_names(change):
    shutil.copy(plugin("first_twin"), "plugin.so")
    with Puppet(shutil.copy(program("puppet"), "./host")) as puppet:
        puppet.do("open ./plugin.so")
        for name in ("plugin.so", "host"):
            os.unlink(name)
            if change == "replaced":
                shutil.copy(plugin("second_twin"), name)
        recording = record_orders(puppet, "run", "leak")
        puppet.assert_ends_well()
    # Only root can open the file behind a mapping.
    function = None if recording.warnings("names in .*plugin.so are missing") else "leak_in_first"
    assert recording.table("SELECT module, function, live_blocks FROM sites ORDER BY 1") == [
        ("host", "leak", LEAKS), ("plugin.so", function, LEAKS)]


def test_a_libc_that_was_upgraded_before_the_attach():
    (libc,) = {word for word in Path("/proc/self/maps").read_text().split() if word.endswith("/libc.so.6")}
    shutil.copy(libc, ".")
    with Puppet(env={"LD_LIBRARY_PATH": Path.cwd()}) as puppet:
        os.unlink("libc.so.6")
        shutil.copy(plugin("first_twin"), "libc.so.6")
        recording = record_orders(puppet, "leak")
        puppet.assert_ends_well()
    assert recording.value("SELECT count(*) FROM live_blocks WHERE size = 71") == LEAKS


def test_a_plugin_opened_by_a_relative_path_before_a_change_of_folder():
    os.mkdir("elsewhere")
    shutil.copy(plugin("first_twin"), "plugin.so")
    shutil.copy(plugin("second_twin"), "elsewhere/plugin.so")
    with Puppet() as puppet:
        puppet.do("open ./plugin.so", "chdir elsewhere")
        recording = record_orders(puppet, "run")
        puppet.assert_ends_well()
    site = recording.site("plugins/first_twin.c", "leak")
    assert (site["module_path"], site["live_blocks"]) == (str(Path("plugin.so").resolve()), LEAKS)


def test_threads_old_and_new_when_the_main_thread_has_ended():
    with Puppet() as puppet:
        puppet.do("end-main-thread")
        recording = record_orders(puppet, "leak", "thread")
        puppet.assert_ends_well()
    assert recording.counts("puppet.c", "leak") == (2 * LEAKS, 2 * LEAKS)


@pytest.mark.parametrize("ending", ["detach", "SIGINT", "SIGTERM", "SIGHUP"])
def test_an_ending_restores_the_code_and_attaching_again_works(ending, transport):
    with Puppet() as puppet:
        descriptors = descriptors_of(puppet.pid)
        for path in ("first.db", "second.db"):
            with Attachment(puppet.pid, f"--transport={transport}", path=path) as attachment:
                assert changed_code(puppet.pid) == {"libc.so.6"}
                puppet.do("leak")
                if ending == "detach":
                    detach(puppet.pid)
                recording = attachment.ended() if ending == "detach" else attachment.interrupt(getattr(signal, ending))
            assert (changed_code(puppet.pid), descriptors_of(puppet.pid)) == (set(), descriptors)
            puppet.do("leak", "fork")
            assert recording.counts("puppet.c", "leak") == ALL
            assert f"recorded {LEAKS} allocations" in recording.result.stderr
        puppet.assert_ends_well()


def test_the_duration_ends_it_and_the_file_has_a_default_name():
    with Puppet() as puppet:
        result = run(MEMTRACK, "attach", puppet.pid, "--duration", "200ms", "--quiet")
        assert (result.returncode, result.stdout) == (0, "")
        assert "libmemtrack.so" in Path(f"/proc/{puppet.pid}/maps").read_text() and changed_code(puppet.pid) == set()
        puppet.assert_ends_well()
    recording = Recording(f"memtrack.puppet.{puppet.pid}.db")
    assert recording.is_finished()
    assert recording.table("SELECT ending, ended_ms >= 200 FROM processes") == [("detach", True)]


@pytest.mark.parametrize("victim", ["daemon", "attach"])
def test_the_death_of_memtrack_ends_it(victim, transport):
    with Puppet() as puppet:
        descriptors = descriptors_of(puppet.pid)
        with Attachment(puppet.pid, f"--transport={transport}") as attachment:
            daemon = child_named(attachment.pid, "memtrackd")
            # Stopped, `attach` cannot help, so the process has to notice by itself.
            os.kill(attachment.pid, signal.SIGSTOP if victim == "daemon" else signal.SIGKILL)
            if victim == "daemon":
                os.kill(daemon, signal.SIGKILL)
            wait_until(lambda: has_ended(daemon))
            wait_until(lambda: puppet.do("leak") or not changed_code(puppet.pid))
            assert descriptors_of(puppet.pid) == descriptors
            os.kill(attachment.pid, signal.SIGCONT)
            attachment.wait()
        assert record_orders(puppet, "leak", path="again.db").counts("puppet.c", "leak") == ALL
        puppet.assert_ends_well()


def test_attach_restores_an_idle_process_when_its_daemon_is_killed():
    with Puppet() as puppet, Attachment(puppet.pid) as attachment:
        os.kill(child_named(attachment.pid, "memtrackd"), signal.SIGKILL)
        result = attachment.wait()
        assert result.returncode != 0 and "incomplete" in result.stderr
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_attaching_again_before_the_process_has_missed_its_daemon(number, transport):
    with Puppet() as puppet:
        with Server() as server:
            server.attach(puppet.pid, f"--transport={transport}")
            os.kill(server.pid, number)
            server.wait()
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == ALL
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()


def test_the_process_ends_while_attached(transport):
    with Puppet() as puppet, Attachment(puppet.pid, f"--transport={transport}") as attachment:
        puppet.do("leak")
        puppet.assert_ends_well()
        recording = attachment.ended()
    assert recording.counts("puppet.c", "leak") == ALL
    assert recording.summary()["exit_code"] == 7


def test_the_process_is_killed_while_attached():
    with Puppet() as puppet, Attachment(puppet.pid) as attachment:
        puppet.do("leak")
        os.kill(puppet.pid, signal.SIGKILL)
        recording = attachment.ended()
    assert recording.counts("puppet.c", "leak") == ALL
    assert recording.summary()["signal"] == signal.SIGKILL


def test_the_process_closes_every_descriptor(transport):
    with Puppet() as puppet:
        recording = record_orders(puppet, "close-all", "churn", "leak", "fork", flags=[f"--transport={transport}"])
        puppet.assert_ends_well()
    assert [site["live_blocks"] for site in recording.sites("puppet.c", "leak")] == [LEAKS, LEAKS]


def test_an_exec_is_not_followed_and_says_so(transport):
    with Puppet() as puppet, Attachment(puppet.pid, f"--transport={transport}") as attachment:
        puppet.do("leak", f"exec {program('puppet')}", "leak")
        recording = attachment.ended(complete=False)
        assert descriptors_of(puppet.pid) == [0, 1, 2]
        puppet.assert_ends_well()
    assert recording.counts("puppet.c", "leak") == ALL
    assert recording.warnings("puppet was not traced.*attach")


def test_forks_after_the_attach_are_followed_and_restored(transport):
    with Puppet() as puppet:
        recording = record_orders(puppet, "fork", "worker", "workers", flags=[f"--transport={transport}"])
        (worker,) = children_of(puppet.pid)
        assert changed_code(worker) == set()
        puppet.do("workers")
        puppet.assert_ends_well()
    assert recording.counts("puppet.c", "leak") == recording.counts("puppet.c", "worker") == ALL
    assert recording.table("SELECT origin, ending, parent_pid FROM processes WHERE id > 1") == [
        ("fork", "exit", puppet.pid), ("fork", "detach", puppet.pid)]


def test_no_children_leaves_forks_as_they_would_be():
    with Puppet() as puppet, Attachment(puppet.pid, "--no-children") as attachment:
        puppet.do("worker", "workers", "leak")
        (worker,) = children_of(puppet.pid)
        assert changed_code(worker) == set()
        assert attachment.interrupt().summary()["allocs"] == LEAKS
        puppet.assert_ends_well()


@pytest.mark.parametrize("flags", [[], ["--children"], ["--no-children"]], ids=["default", "children", "alone"])
def test_workers_that_exist_already(flags, transport):
    with Puppet() as puppet:
        puppet.do("worker", "worker")
        workers = children_of(puppet.pid)
        recording = record_orders(puppet, "workers", flags=[f"--transport={transport}", *flags])
        assert [changed_code(worker) for worker in workers] == [set(), set()]
        puppet.do("workers")
        puppet.assert_ends_well()
    assert sorted((site["pid"], site["live_blocks"]) for site in recording.sites("puppet.c", "worker")) == [
        (worker, LEAKS) for worker in sorted(workers) if "--no-children" not in flags]


def test_detach_takes_the_children_only_when_asked():
    with Puppet() as puppet, Server() as server:
        puppet.do("worker")
        (worker,) = children_of(puppet.pid)
        server.attach(puppet.pid, "--children")
        detach(puppet.pid)
        assert (changed_code(puppet.pid), changed_code(worker)) == (set(), {"libc.so.6"})
        detach(puppet.pid, "--children")
        assert changed_code(worker) == set()
        puppet.assert_ends_well()


def test_a_program_under_run_can_be_detached_and_attached(record):
    with Puppet(*record.prefix(), program("puppet")) as puppet:
        pid = child_named(puppet.pid, "puppet")
        puppet.do("leak")
        detach(pid)
        assert changed_code(pid) == set()
        puppet.do("leak")
        with Attachment(pid) as attachment:
            puppet.do("leak", "handle")
            attached = attachment.interrupt()
        puppet.assert_ends_well()
    assert Recording(record.path).counts("puppet.c", "leak") == ALL
    assert attached.counts("puppet.c", "leak") == attached.counts("puppet.c", "handle") == ALL


def test_marks_in_an_attached_recording(transport):
    with Puppet() as puppet, Attachment(puppet.pid, f"--transport={transport}") as attachment:
        output_of(MEMTRACK, "mark", "start", attachment.recording.path)
        puppet.do("leak")
        recording = attachment.interrupt()
    assert [row["blocks"] for row in recording.rows("leaks", "--from", "start")] == [LEAKS]
