"""Attaching across users and namespaces."""

import os
import re
import shutil
from pathlib import Path

import pytest
from attaching import AS_NOBODY, Attachment, Puppet, Server, changed_code, detach, record_orders
from harness import LEAKS, children_of, output_of, plugin, program, run, tool

pytestmark = [pytest.mark.tuned, pytest.mark.ptrace, pytest.mark.unprivileged]


def make_root(with_proc):
    """A root with the puppet, one plugin, libc and the loader. Returns the command that runs the puppet in it."""
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", program("puppet")))
    files = {**{path: path for path in libraries}, "/app/puppet": program("puppet"),
             "/app/plugin.so": plugin("first_twin")}
    for inside, outside in files.items():
        Path(f"root{inside}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside, f"root{inside}")
    if with_proc:
        os.mkdir("root/proc")
    unshare = [tool("unshare", "util-linux"), *(["--map-root-user"] if os.geteuid() else []), "--mount", "--pid",
               "--net", "--kill-child", *(["--mount-proc"] if with_proc else [])]
    if (probe := run(*unshare, "true")).returncode != 0:
        pytest.skip(f"not applicable: namespaces cannot be made here: {probe.stderr.strip()}")
    return [*unshare, "--root=root", "/app/puppet"]


def assert_all_named(recording, pid):
    assert [(site["module_path"], site["live_blocks"]) for site in recording.sites("puppet.c", "leak")] == [
        ("/app/puppet", LEAKS)] * 2
    assert recording.counts("plugins/first_twin.c", "leak") == (LEAKS, LEAKS)
    assert "main" in recording.functions(recording.site("plugins/first_twin.c", "leak")["stack_id"])
    assert recording.table("SELECT pid, origin FROM processes WHERE id = 1") == [(pid, "attach")]


@pytest.mark.parametrize("with_proc", [True, False], ids=["proc", "no-proc"])
def test_a_container_without_our_libraries(with_proc, transport):
    with Puppet(*make_root(with_proc)) as container:
        (pid,) = children_of(container.pid)
        files = sorted(Path("root").rglob("*"))
        for path in ("first.db", "second.db"):
            with Attachment(pid, f"--transport={transport}", path=path) as attachment:
                container.do("leak", "open /app/plugin.so", "run", "close", "fork", "worker")
                recording = attachment.interrupt()
            assert_all_named(recording, pid)
            assert recording.table("SELECT parent_pid FROM processes ORDER BY id DESC LIMIT 1") == [(pid,)]
        assert sorted(Path("root").rglob("*")) == files
        container.do("no-dlerror")
        container.assert_ends_well()


def test_a_container_joins_a_daemon_whose_socket_it_cannot_see():
    with Puppet(*make_root(with_proc=True)) as container, Server() as server:
        (pid,) = children_of(container.pid)
        server.attach(pid)
        container.do("leak", "open /app/plugin.so", "run", "fork")
        detach(pid)
        container.assert_ends_well()
        assert_all_named(server.stop(), pid)


@pytest.mark.root
def test_another_users_process_that_cannot_read_our_files(public, transport):
    tracer = shutil.copy(public / "libmemtrack.so", ".")
    os.chmod(tracer, 0o700)
    with Puppet(public / "puppet", **AS_NOBODY) as puppet:
        recording = record_orders(puppet, "leak", "fork", flags=[f"--transport={transport}"],
                                  env={"MEMTRACK_LIBRARY": tracer})
        assert changed_code(puppet.pid) == set()
        puppet.assert_ends_well()
    assert [site["live_blocks"] for site in recording.sites("puppet.c", "leak")] == [LEAKS, LEAKS]


@pytest.mark.root
def test_root_brings_another_users_process_to_its_private_daemon(public):
    with Puppet(public / "puppet", **AS_NOBODY) as puppet, Server() as server:
        server.attach(puppet.pid)
        puppet.do("leak", "fork")
        puppet.assert_ends_well()
        assert [site["live_blocks"] for site in server.stop().sites("puppet.c", "leak")] == [LEAKS, LEAKS]
