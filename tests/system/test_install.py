"""make install, and the first thing that a new user runs."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import BUILD, LEAKS, SOURCE, Process, Recording, output_of, program, tool, wait_until

BUILD_SECONDS = 300


@pytest.fixture(autouse=True)
def outside_make(monkeypatch):
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)


def files_under(folder):
    return {path.name: path for path in Path(folder).rglob("*") if not path.is_dir()}


def test_an_installation_works_wherever_it_is_put(tmp_path):
    output_of("make", "-C", BUILD, "install", f"DESTDIR={tmp_path}/staged", timeout=BUILD_SECONDS)
    os.rename("staged", "moved here")
    files = files_under(tmp_path / "moved here")
    assert {"memtrack.1", "wrappers.txt"} <= set(files)

    maps = output_of(files["memtrackd"], "run", "-o", "maps.db", "cat", "/proc/self/maps")
    assert str(files["libmemtrack.so"]) in maps
    output_of(files["memtrackd"], "run", "-o", "run.db", program("leak"))
    assert "leak.c" in output_of(files["memtrack"], "leaks", "run.db")
    assert output_of(tool("sqlite3", "sqlite3"), "run.db", f".load '{files['memtrack-sqlite.so']}'",
                     "SELECT count(*) FROM allocations") == f"{LEAKS}\n"

    os.rename("moved here", "staged")
    output_of("make", "-C", BUILD, "uninstall", f"DESTDIR={tmp_path}/staged")
    assert files_under("staged") == {}


def test_the_systemd_unit_starts_the_installed_daemon(tmp_path):
    output_of("make", "-C", BUILD, "install", f"DESTDIR={tmp_path}/staged", timeout=BUILD_SECONDS)
    files = files_under(tmp_path / "staged")
    assert files["memtrackd.service"].parent.match("lib/systemd/user")
    (line,) = re.findall(r"(?m)^ExecStart=(.*)", files["memtrackd.service"].read_text())
    daemon, *arguments = shlex.split(line.replace("%S", "state").replace("%t", "runtime"))
    assert Path(f"{tmp_path}/staged{daemon}") == files["memtrackd"]
    for folder in ("state/memtrack", "runtime/memtrack"):
        os.makedirs(folder)
    with Process(files["memtrackd"], *arguments) as service:
        wait_until(lambda: "listening" in service.text("stderr"))
        output_of(files["memtrackd"], "run", "--socket", "runtime/memtrack/socket", program("leak"))
        service.child.terminate()
        assert service.wait().returncode == 0
    assert Recording("state/memtrack/memtrack.db").counts("leak.c", "leak") == (LEAKS, LEAKS)


def test_the_tracer_links_only_libc_and_leaves_new_and_dlopen_alone():
    dynamic = output_of("readelf", "--dynamic", BUILD / "libmemtrack.so")
    needed = re.findall(r"\(NEEDED\).*\[(.*?)\.so", dynamic)
    assert "libc" in needed
    assert [name for name in needed if not re.fullmatch("libc|libdl|libpthread|ld-linux.*", name)] == []
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", BUILD / "libmemtrack.so").split()
    assert "malloc" in exported
    assert [name for name in exported if re.match("_Z|_Unwind|_U[Lx]|unw_|dlopen", name)] == []


@pytest.mark.slow
def test_quickstart_builds_and_names_the_leak_of_its_example():
    shutil.copytree(SOURCE, "clone", ignore=shutil.ignore_patterns(
        ".git", "build*", "_build", "_inst", "autom4te.cache", "configure", "config.status", "Makefile", "*.o"))
    output_of("chmod", "-R", "u+w", "clone")
    # A test installs nothing, so this says that every package is there. Unoptimised, the build takes half as long.
    Path("dpkg-query").write_text("#!/bin/sh\necho installed\n")
    Path("dpkg-query").chmod(0o755)
    environment = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "CFLAGS": "-O0"}
    report = output_of("clone/scripts/quickstart", env=environment, timeout=BUILD_SECONDS)
    assert "handle_request" in report and "leaky_plugin.c" in report
    (path,) = Path().glob("memtrack.plugin-host.*.db")
    leak = Recording(path).rows("leaks")[0]
    assert (leak["module"], leak["blocks"], leak["bytes"]) == ("leaky-plugin.so", 100, 100 * 16384)
