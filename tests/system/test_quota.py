"""A peer of `serve` that takes too much of the daemon is cut off, and it alone."""

import contextlib
import resource
import shutil

import pytest
from attaching import Puppet, Server, joining
from harness import LEAKS, Process, output_of, plugin, program, tool, wait_until

SMALL_QUOTA = "--quota=4M"
MORE_MODULES = 100  # than fit that quota


@contextlib.contextmanager
def cutting_off_one(reason, *flags, **options):
    """A daemon with a well-behaved program, which must be recorded whole."""
    with Server(*flags, **options) as server, Puppet(env=joining(server)) as bystander:
        bystander.do("leak")
        yield server
        wait_until(lambda: server.recording.warnings(f"tracing stopped .*quota of {reason}"))
        bystander.do("leak")
        bystander.assert_ends_well()
        output_of(*server.prefix(), program("leak"))
        recording = server.stop()
    assert [site["live_blocks"] for site in recording.sites("puppet.c", "leak")] == [2 * LEAKS]
    assert recording.counts("leak.c", "leak") == (LEAKS, LEAKS)
    ((pid,),) = recording.table("SELECT DISTINCT pid FROM warnings WHERE lost")
    assert pid != bystander.pid and f"dropped process {pid}: it passed its quota" in recording.result.stderr


def load_copies(server):
    with Puppet(env=joining(server)) as puppet:
        for number in range(MORE_MODULES):
            copy = shutil.copy(plugin("first_twin"), f"./copy{number}.so")
            puppet.do(f"open {copy}", "close")
        puppet.assert_ends_well()


def test_stacks_without_end(transport):
    with cutting_off_one("4.0 MiB.*with stacks", SMALL_QUOTA) as server, \
            Process(program("many_stacks"), 1 << 18, 1, env=joining(server, transport)) as process:
        result = process.finish()
        assert (result.returncode, result.stdout) == (0, "waiting\n")


def test_modules_without_end():
    with cutting_off_one("4.0 MiB.*with modules", SMALL_QUOTA) as server:
        load_copies(server)


def test_modules_cannot_take_all_descriptors():
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (MORE_MODULES, MORE_MODULES))
    with cutting_off_one(f"{MORE_MODULES // 2} files", preexec_fn=lower_limit) as server:
        load_copies(server)


def test_one_module_may_be_loaded_again_and_again():
    with Server(SMALL_QUOTA) as server, Puppet(env=joining(server)) as puppet:
        puppet.do(*[f"open {plugin('first_twin')}", "close"] * MORE_MODULES)
        puppet.assert_ends_well()
        server.stop().assert_complete()


@pytest.mark.tuned
def test_python_lines_without_end():
    script = "for number in range(20000): exec(compile('bytearray(1000)', f'{number:01000}.py', 'exec'))"
    with cutting_off_one("4.0 MiB.*with Python lines", SMALL_QUOTA) as server:
        output_of(tool("/usr/bin/python3", "python3"), "-c", script, env=joining(server))


def test_threads_without_end():
    with cutting_off_one("4.0 MiB.*with threads", SMALL_QUOTA) as server:
        output_of(program("daemon/thread_flood"), server.socket)
