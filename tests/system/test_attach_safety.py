"""An attach leaves the process as it was, wherever it finds it, or leaves it alone and says why."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from attaching import (AS_NOBODY, PUPPET_STATUS, WRONG_CALL, Attachment, Puppet, Server, assert_one_line, build,
                       changed_code, descriptors_of, detach, record_orders)
from harness import (LEAKS, MEMTRACK, MIB, Process, Recording, children_of, has_ended, own_memory, plugin, program,
                     run, status_of, tool, wait_until)

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace, pytest.mark.unprivileged]

ALL = (LEAKS, LEAKS)
CALLS = ["read", "epoll_wait", "nanosleep", "poll", "select", "ppoll"]


def maps_of(pid):
    return Path(f"/proc/{pid}/maps").read_text()


def assert_refused(pid, reason, *flags, memtrack=MEMTRACK, path="refused.db", **options):
    assert_one_line(run(memtrack, "attach", pid, "-o", path, *flags, **options), WRONG_CALL,
                    f"cannot attach to {pid}: {reason}")
    assert list(Path(path).parent.glob("refused*")) == []


def assert_refused_unharmed(puppet, reason, *flags, **options):
    assert_refused(puppet.pid, reason, *flags, **options)
    puppet.do("leak")
    puppet.assert_ends_well()


@pytest.mark.parametrize("calls", [[call] for call in CALLS] + [CALLS], ids="+".join)
def test_sleeping_threads_sleep_on(calls):
    with Puppet(program("sleepers"), *calls) as sleepers:
        record_orders(sleepers, path="first.db")
        with Attachment(sleepers.pid) as attachment:
            sleepers.assert_ends_well(status=0)
            assert attachment.ended().counts("sleepers.c", "leak") == (len(calls) * LEAKS,) * 2


def test_every_thread_is_busy_in_malloc(transport):
    with Puppet(program("busy_threads")) as busy, Attachment(busy.pid, f"--transport={transport}") as attachment:
        os.kill(busy.pid, signal.SIGTERM)
        busy.assert_ends_well(status=0, also="0 signals\n")
        assert attachment.ended().counts("busy_threads.c", "leak") == (3 * LEAKS, 3 * LEAKS)


@pytest.mark.slow
def test_200_attaches_under_load():
    rounds, signals = 200, 0
    with Puppet(program("busy_threads"), plugin("first_twin"), preexec_fn=lambda: os.nice(10)) as busy, \
            Server() as server:
        for number in range(rounds):
            transport = "stream" if number % 4 == 3 else "shared"
            with Process(MEMTRACK, "attach", busy.pid, "--socket", server.socket, f"--transport={transport}") as attach:
                while attach.child.poll() is None:
                    os.kill(busy.pid, signal.SIGRTMIN)
                    signals += 1
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        attach.child.wait(0.002)
                assert attach.wait().returncode == 0, attach.text("stderr")
            detach(busy.pid)
            if number == 10:
                memory, mappings = own_memory(busy.pid), maps_of(busy.pid).count("\n")
        os.kill(busy.pid, signal.SIGSTOP)
        wait_until(lambda: status_of(busy.pid)["State"].startswith("T"))
        assert changed_code(busy.pid) == set()
        assert own_memory(busy.pid) < memory + 4 * MIB
        assert maps_of(busy.pid).count("\n") < mappings + rounds / 4
        os.kill(busy.pid, signal.SIGCONT)
        wait_until(lambda: int(status_of(busy.pid)["ShdPnd"], 16) == 0)
        os.kill(busy.pid, signal.SIGTERM)
        busy.assert_ends_well(status=0, also=f"{signals} signals\n")
        recording = server.stop()
    assert recording.value(f"SELECT count(*) FROM processes WHERE pid = {busy.pid} AND ending = 'detach'") == rounds
    assert recording.table("SELECT pid, message FROM warnings WHERE lost") == []


@pytest.mark.skipif(" avx " not in Path("/proc/cpuinfo").read_text(), reason="not applicable: there is no AVX")
def test_registers_errno_and_signals_survive():
    with Puppet(program("full_registers")) as spinner:
        record_orders(spinner, path="first.db")
        with Attachment(spinner.pid) as attachment:
            os.kill(spinner.pid, signal.SIGTERM)
            spinner.assert_ends_well(status=0)
            assert attachment.ended().counts("full_registers.c", "leak") == ALL


@pytest.mark.slow
def test_with_no_safe_moment_it_gives_up_and_a_later_attach_works():
    """The places are tried side by side, since each takes seconds."""
    places = ["constructor", "constructor beside-idle-thread", "module-list", "module-list beside-idle-thread",
              "allocator"]
    with contextlib.ExitStack() as stack:
        puppets = [stack.enter_context(Puppet(program("unsafe_moment"), place, plugin("slow_constructor")))
                   for place in places]
        attaches = [stack.enter_context(Process(MEMTRACK, "attach", puppet.pid, "--duration", "1ms"))
                    for puppet in puppets]
        for place, puppet, attach in zip(places, puppets, attaches):
            assert_one_line(attach.wait(), WRONG_CALL, "there was no safe moment: .*; try again")
            assert "libmemtrack" not in maps_of(puppet.pid) and list(Path().glob(f"*.{puppet.pid}.db*")) == []
            puppet.do("go on")
            recording = record_orders(puppet, "leak", path=f"{place}.db")
            assert recording.counts("unsafe_moment.c", "leak") == ALL
            puppet.assert_ends_well()


@pytest.mark.parametrize("cause", ["kill", "sigprocmask", "select", "fgets", "own-code", "handler-and-other-stack"])
def test_a_process_that_lives_in_a_signal_handler(cause):
    with Puppet(program("attach/in_handler"), cause) as puppet:
        assert record_orders(puppet, "leak").counts("attach/in_handler.c", "leak") == ALL
        puppet.assert_ends_well()


@pytest.mark.slow
def test_a_handler_that_has_interrupted_the_allocator_is_left_alone():
    with Puppet(program("attach/in_handler"), "allocator") as puppet:
        assert_refused(puppet.pid, "there was no safe moment")
        puppet.assert_ends_well()


def test_the_process_runs_another_program_while_attach_waits_for_a_safe_moment():
    with Puppet(program("unsafe_moment"), "allocator") as puppet, \
            Process(MEMTRACK, "attach", puppet.pid, "-o", "attach.db") as attach:
        # Each look at the thread wakes it.
        wait_until(lambda: int(status_of(puppet.pid)["voluntary_ctxt_switches"]) > 50)
        puppet.do(f"exec {program('puppet')}")
        assert "recording pid" in wait_until(lambda: attach.text("stderr"))
        puppet.do("leak")
        puppet.assert_ends_well()
        assert attach.wait().returncode == 0
    assert Recording("attach.db").counts("puppet.c", "leak") == ALL


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_attach_is_interrupted_while_it_has_a_thread(number):
    with Puppet() as puppet:
        with Process(MEMTRACK, "attach", puppet.pid) as attach:
            while status_of(puppet.pid)["TracerPid"] == "0" and not attach.text("stderr"):
                assert attach.child.poll() is None
            os.killpg(attach.pid, number)
            assert attach.wait().returncode == (0 if number == signal.SIGINT else -number)
        wait_until(lambda: puppet.do("leak") or (changed_code(puppet.pid), descriptors_of(puppet.pid)) == (
            set(), [0, 1, 2]))
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == ALL
        puppet.assert_ends_well()


def test_a_dead_pid_and_a_zombie():
    with Process("true") as process:
        wait_until(lambda: has_ended(process.pid))
        assert_refused(process.pid, "it is a zombie.*; start it again")
        process.wait()
        assert_refused(process.pid, "there is no such process; find")


def test_a_thread_id():
    with Puppet(program("sleepers"), "read", "poll") as sleepers:
        (thread,) = set(os.listdir(f"/proc/{sleepers.pid}/task")) - {str(sleepers.pid)}
        assert_refused(thread, f"it is a thread of process {sleepers.pid}; name that")
        sleepers.assert_ends_well(status=0)


@pytest.mark.parametrize("compiler, package, flags, reason", [
    ("gcc", "gcc-multilib", ["-m32"], "it is a 32-bit program.*; build it"),
    ("gcc", "libc6-dev", ["-static"], "it is linked statically.*; link it dynamically"),
    ("gcc", "libc6-dev", ["-static-pie"], "it is linked statically.*; link it dynamically"),
    ("musl-gcc", "musl-tools", [], "it uses musl.*; build it against glibc"),
], ids=["32-bit", "static", "static-pie", "musl"])
def test_a_program_that_cannot_load_the_tracer(compiler, package, flags, reason):
    try:
        puppet = Puppet(build(compiler, package, "idle.c", "idle", *flags))
    except OSError as error:
        pytest.skip(f"not applicable: this kernel cannot run it: {error}")
    with puppet:
        assert_refused_unharmed(puppet, reason)


def test_a_process_that_is_being_debugged():
    with Puppet(tool("strace", "strace"), "-o", os.devnull, program("puppet")) as strace:
        (pid,) = children_of(strace.pid)
        assert_refused(pid, rf"it is already being debugged or traced by pid {strace.pid} \(strace\); detach that")
        strace.assert_ends_well()


def test_a_stopped_process_stays_stopped():
    with Puppet() as puppet:
        os.kill(puppet.pid, signal.SIGSTOP)
        wait_until(lambda: status_of(puppet.pid)["State"].startswith("T"))
        assert_refused(puppet.pid, f"it is stopped; .*kill -CONT {puppet.pid}")
        assert status_of(puppet.pid)["State"].startswith("T")
        os.kill(puppet.pid, signal.SIGCONT)
        puppet.assert_ends_well()


def test_a_process_that_is_stopped_when_the_attach_ends():
    with Puppet() as puppet, Attachment(puppet.pid) as attachment:
        puppet.do("leak")
        os.kill(puppet.pid, signal.SIGSTOP)
        wait_until(lambda: status_of(puppet.pid)["State"].startswith("T"))
        recording = attachment.interrupt()
        assert "cannot detach" in recording.result.stderr and recording.counts("puppet.c", "leak") == ALL
        os.kill(puppet.pid, signal.SIGCONT)
        wait_until(lambda: puppet.do("leak") or not changed_code(puppet.pid))
        puppet.assert_ends_well()


@pytest.mark.root
def test_no_permission_for_another_users_process(public):
    with Puppet() as puppet:
        assert_refused_unharmed(puppet, "no permission: it belongs to user 0; .*sudo", memtrack=public / "memtrack",
                                path=public / "refused.db", **AS_NOBODY)


@pytest.mark.root
def test_no_permission_for_root_without_the_capability(public):
    with Puppet(public / "puppet", **AS_NOBODY) as puppet:
        result = run(tool("setpriv", "util-linux"), "--bounding-set=-sys_ptrace", MEMTRACK, "attach", puppet.pid)
        assert_one_line(result, WRONG_CALL, "no permission to use ptrace; .*--cap-add=SYS_PTRACE")
        puppet.assert_ends_well()


def test_no_permission_for_a_process_that_forbids_ptrace(public):
    user = AS_NOBODY if os.geteuid() == 0 else {}
    with Puppet(public / "puppet", **user) as puppet:
        puppet.do("forbid-ptrace")
        assert_refused_unharmed(puppet, "no permission: .*sudo", memtrack=public / "memtrack",
                                path=public / "refused.db", **user)


def test_a_process_that_is_recorded_already():
    with Puppet() as puppet, Attachment(puppet.pid) as attachment:
        assert_refused(puppet.pid, f"it is already being recorded; .*memtrack detach {puppet.pid}")
        puppet.do("leak")
        assert attachment.interrupt().counts("puppet.c", "leak") == ALL
        puppet.assert_ends_well()


def test_of_several_attaches_at_once_one_wins():
    with Puppet() as puppet, Server() as server, contextlib.ExitStack() as stack:
        rivals = [stack.enter_context(Process(MEMTRACK, "attach", puppet.pid, "--socket", server.socket))
                  for _ in range(4)]
        assert sorted(rival.wait().returncode for rival in rivals) == [0, WRONG_CALL, WRONG_CALL, WRONG_CALL]
        puppet.do("leak")
        puppet.assert_ends_well()
        assert server.stop().counts("puppet.c", "leak") == ALL


def test_a_detach_from_a_process_that_is_not_recorded():
    with Puppet() as puppet:
        for path in ("first.db", "second.db"):
            assert_one_line(run(MEMTRACK, "detach", puppet.pid), WRONG_CALL, "it is not being recorded")
            record_orders(puppet, path=path)
        puppet.assert_ends_well()


def test_an_existing_file_is_replaced_only_by_force():
    Path("attach.db").write_text("precious")
    with Puppet() as puppet:
        assert_one_line(run(MEMTRACK, "attach", puppet.pid, "-o", "attach.db"), WRONG_CALL, "--force")
        assert Path("attach.db").read_text() == "precious" and "libmemtrack" not in maps_of(puppet.pid)
        assert record_orders(puppet, "leak", flags=["--force"]).counts("puppet.c", "leak") == ALL


@pytest.mark.parametrize("library, reason", [(plugin("first_twin"), ".* is not a tracer that can attach; use the one"),
                                             (__file__, r"it cannot load the tracer \(.*invalid ELF header\); start")],
                         ids=["another-library", "no-library"])
def test_a_wrong_tracer(library, reason):
    with Puppet() as puppet:
        assert_refused(puppet.pid, reason, env={"MEMTRACK_LIBRARY": library})
        puppet.do("no-dlerror")
        assert descriptors_of(puppet.pid) == [0, 1, 2]
        puppet.assert_ends_well()


def test_strict_seccomp():
    with Puppet() as puppet:
        puppet.do("seccomp-strict")
        assert_refused(puppet.pid, "it is in strict seccomp mode.*; run it without")
        puppet.do("release")


def test_a_seccomp_filter_that_would_kill():
    with Puppet() as puppet:
        puppet.do("seccomp-fatal")
        assert_refused_unharmed(puppet, "(its seccomp filter would kill it for calling socketpair.*; allow that call|"
                                        "it has a seccomp filter.*; attach as root.*--trust-seccomp)")


@pytest.mark.parametrize("order", ["seccomp-harmless", "seccomp-no-memfd"])
def test_a_seccomp_filter_that_spares_the_tracer(order):
    can_read_filters = os.geteuid() == 0 and status_of(os.getpid())["Seccomp"] == "0"
    with Puppet() as puppet:
        puppet.do(order)
        recording = record_orders(puppet, "leak", flags=[] if can_read_filters else ["--trust-seccomp"])
        puppet.assert_ends_well()
    assert recording.counts("puppet.c", "leak") == ALL


@pytest.mark.parametrize("spare", range(5))
def test_a_process_that_is_short_of_descriptors(spare):
    with Puppet() as puppet:
        limits = resource.prlimit(puppet.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(puppet.pid, resource.RLIMIT_NOFILE, (3 + spare, limits[1]))
        result = run(MEMTRACK, "attach", puppet.pid, "--duration", "1ms")
        if result.returncode != 0:
            assert_one_line(result, WRONG_CALL, "Too many open files.*; raise its limits")
        assert (changed_code(puppet.pid), descriptors_of(puppet.pid)) == (set(), [0, 1, 2])
        resource.prlimit(puppet.pid, resource.RLIMIT_NOFILE, limits)
        puppet.do("no-dlerror")
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == ALL
        assert puppet.finish().returncode == PUPPET_STATUS


@pytest.mark.parametrize("spare", [0, 1 << 19, 1 << 20, 1 << 22])
def test_a_process_that_is_short_of_address_space(spare):
    with Puppet() as puppet:
        limits = resource.prlimit(puppet.pid, resource.RLIMIT_AS)
        size = int(status_of(puppet.pid)["VmSize"].split()[0]) * 1024
        resource.prlimit(puppet.pid, resource.RLIMIT_AS, (size + spare, limits[1]))
        assert_refused(puppet.pid, ".*; raise its limits", "--duration", "1ms")
        assert (changed_code(puppet.pid), descriptors_of(puppet.pid)) == (set(), [0, 1, 2])
        resource.prlimit(puppet.pid, resource.RLIMIT_AS, limits)
        assert record_orders(puppet, "leak").counts("puppet.c", "leak") == ALL
        puppet.assert_ends_well()
