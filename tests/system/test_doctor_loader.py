"""memtrack doctor finds and refuses libraries as the program's own loader does, which each test asks too.

scripts/check-sid runs these again with Debian sid's loader."""

import platform
import re
import struct
import sys
from pathlib import Path

import pytest
from harness import MEMTRACK, output_of, run, tool
from libraries import executable, library
from test_doctor import (any_source, doctor, examine, files_and_recording, loader_errors, of_kind, only, opener,
                         problems, running)

STACK_ERROR = "cannot enable executable stack"
NO_DLOPEN_ERROR = "cannot be dlopen()ed"
REFUSES_STACKS = tuple(map(int, platform.libc_ver()[1].split(".")[:2])) >= (2, 41)
PT_GNU_STACK = 0x6474e551
SUBFOLDERS = ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/x86-64-v3", "glibc-hwcaps/x86-64-v4", "glibc-hwcaps/x86-64-v9",
              "tls", "tls/x86_64", "tls/haswell/x86_64", "haswell", "haswell/avx512_1", "xeon_phi", "avx512_1",
              "x86_64", "x86_64/x86_64", "aarch64", "atomics", "i686", "."]

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="not applicable: this is about x86-64")
on_new_glibc = pytest.mark.skipif(not REFUSES_STACKS, reason="not applicable: scripts/check-sid runs this")


def copies_in(subfolders):
    """Each copy lacks a symbol, so that the loader's error and the doctor's finding both say which was taken."""
    contents = library("libneeded.so", "extern int copy_00; int *address = &copy_00;").read_bytes()
    for number, subfolder in enumerate(subfolders):
        Path("lib", subfolder).mkdir(parents=True, exist_ok=True)
        Path("lib", subfolder, "libneeded.so").write_bytes(contents.replace(b"copy_00", b"copy_%02d" % number))


def copy_named_in(text, subfolders):
    found = re.search(r"copy_(\d+)", text)
    return found and subfolders[int(found[1])]


@pytest.mark.parametrize("tunables", ["", "glibc.cpu.hwcaps=-AVX512F,-AVX512CD", "glibc.cpu.hwcaps=-FMA,-AVX2",
                                      "glibc.cpu.hwcap_mask=0"])
def test_subfolders_are_searched_in_the_loaders_order(tunables):
    """The copy that the loader takes is removed, until it finds none."""
    copies_in(SUBFOLDERS)
    user = library("user.so", "", library("libneeded.so"), "-Wl,-rpath,$ORIGIN/lib")
    environment = {"GLIBC_TUNABLES": tunables}
    taken = []
    while subfolder := copy_named_in(loader_errors(user, env=environment), SUBFOLDERS):
        row = only(doctor(sys.executable, user, env=environment), "undefined_symbol")
        assert copy_named_in(row["message"], SUBFOLDERS) == subfolder
        Path("lib", subfolder, "libneeded.so").unlink()
        taken.append(subfolder)
    assert taken[-1] == "."
    assert only(doctor(sys.executable, user, env=environment), "missing_library")


def test_the_cache_prefers_the_same_subfolders():
    """A cache of our own stands in for the system's, in a mount namespace."""
    unshare = [tool("unshare", "util-linux"), "--map-root-user", "--mount"]
    if run(*unshare, "mount", "--bind", "/etc/ld.so.cache", "/etc/ld.so.cache").returncode != 0:
        pytest.skip("not applicable: this user may not mount a file in a namespace of its own")
    subfolders = ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/x86-64-v3", "glibc-hwcaps/x86-64-v9", "x86_64", "."]
    copies_in(subfolders)
    user = library("user.so", "", library("libneeded.so"))
    script = ('mount -t tmpfs tmpfs /var/cache && /sbin/ldconfig -X -C cache "$PWD/lib" && '
              'mount --bind cache /etc/ld.so.cache && exec "$@"')
    taken = []
    while subfolder := copy_named_in(output_of(*unshare, "sh", "-c", script, "sh", *opener(user)), subfolders):
        report = output_of(*unshare, "sh", "-c", script, "sh", MEMTRACK, "doctor", sys.executable, user)
        assert copy_named_in(report, subfolders) == subfolder
        Path("lib", subfolder, "libneeded.so").unlink()
        taken.append(subfolder)
    assert taken[-1] == "."


def test_platform_stands_for_what_it_does_to_the_loader():
    platforms = ["haswell", "xeon_phi", "x86_64", "aarch64"]
    copies_in(platforms)
    user = library("user.so", "", library("libneeded.so"), "-Wl,-rpath,$ORIGIN/lib/$PLATFORM")
    expected = copy_named_in(loader_errors(user), platforms)
    assert expected
    assert copy_named_in(only(doctor(sys.executable, user), "undefined_symbol")["message"], platforms) == expected


def test_a_program_whose_loader_is_missing():
    host = executable("host", "int main(void) { return 0; }", "-Wl,--dynamic-linker=/absent/ld.so")
    assert run("sh", "-c", host).returncode == 127
    message = only(doctor(host), "missing_library")["message"]
    assert "host will not start" in message and "/absent/ld.so" in message


def assert_remedies_work(row, opened, count):
    remedies = re.findall(r"(LD_PRELOAD|GLIBC_TUNABLES)=(\S*[^.,\s])", row["advice"])
    assert len(remedies) == count
    for name, value in remedies:
        assert loader_errors(opened, env={name: value}) == ""
        assert problems(doctor(sys.executable, opened, env={name: value})) == []


def user_of(needed, name="user.so"):
    return library(name, "", needed, "-Wl,-rpath,$ORIGIN")


@files_and_recording
def test_a_library_that_forbids_dlopen(source):
    user = user_of(library("closed.so", "", "-Wl,-z,nodlopen"))
    assert NO_DLOPEN_ERROR in loader_errors(user)
    (row,) = problems(examine(source, user))
    assert (row["kind"], row["severity"], row["modules"]) == ("no_dlopen", "error", ["closed.so", "user.so"])
    assert_remedies_work(row, user, 1)


def test_only_a_dlopen_that_would_load_it_is_refused():
    closed = library("closed.so", "", "-Wl,-z,nodlopen")
    assert only(doctor(closed), "no_dlopen")["modules"] == ["closed.so"]
    users = [user_of(closed, "first.so"), user_of(closed, "second.so")]
    assert loader_errors(*users).count(NO_DLOPEN_ERROR) == len(of_kind(doctor(*users), "no_dlopen")) == 2
    host = executable("host", "int main(void) { return 0; }", closed, "-Wl,-rpath,$ORIGIN")
    assert doctor(host, closed, *users) == []


def with_executable_stack():
    return library("stack.so", "", "-Wl,-z,execstack")


@on_new_glibc
@files_and_recording
def test_a_library_that_asks_for_an_executable_stack(source):
    user = user_of(with_executable_stack())
    assert STACK_ERROR in loader_errors(user)
    (row,) = problems(examine(source, user))
    assert (row["kind"], row["severity"], row["modules"]) == ("executable_stack", "error", ["stack.so", "user.so"])
    assert STACK_ERROR in row["message"] and "noexecstack" in row["advice"]
    assert_remedies_work(row, user, 2)


@on_new_glibc
@pytest.mark.ptrace
@pytest.mark.parametrize("tunables, is_refused", [("", True), ("glibc.rtld.execstack=2", False)])
def test_a_live_process_is_judged_by_its_own_loader_and_tunables(tunables, is_refused):
    with running(*opener(), env={"GLIBC_TUNABLES": tunables}) as pid:
        rows = problems(doctor("--pid", pid, with_executable_stack()))
    assert [row["kind"] for row in rows] == ["executable_stack"] * is_refused


@on_new_glibc
@on_x86_64
def test_a_library_with_no_header_for_the_stack():
    plain = library("plain.so")
    plain.write_bytes(plain.read_bytes().replace(struct.pack("<I", PT_GNU_STACK), bytes(4), 1))
    assert STACK_ERROR in loader_errors(plain)
    assert "no GNU_STACK header" in only(doctor(sys.executable, plain), "executable_stack")["message"]


@on_new_glibc
def test_a_tunable_forbids_an_executable_stack_at_the_start():
    environment = {"GLIBC_TUNABLES": "glibc.rtld.execstack=0"}
    for flags in ([with_executable_stack(), "-Wl,-rpath,$ORIGIN"], ["-Wl,-z,execstack"]):
        host = executable("host", "int main(void) { return 0; }", *flags, *flags_for_this_glibc())
        assert run(host).returncode == 0 and doctor(host, "stack.so") == []
        assert "executable stack" in run(host, env=environment).stderr
        assert "host will not start" in only(doctor(host, env=environment), "executable_stack")["message"]


def flags_for_this_glibc():
    """They link a program to the loader and the libc that this Python runs on."""
    (loader,) = {word for word in Path("/proc/self/maps").read_text().split() if "/ld-linux" in word}
    return [f"-Wl,--dynamic-linker={loader}", f"-Wl,-rpath,{Path(loader).parent}"]


@pytest.mark.skipif(REFUSES_STACKS, reason="not applicable: this glibc is 2.41 or later")
@any_source
def test_an_older_glibc_grants_the_stack_and_the_doctor_notes_what_is_to_come(source):
    stack = with_executable_stack()
    assert loader_errors(stack) == ""
    row = only(examine(source, stack), "executable_stack")
    assert row["severity"] == "note" and "2.41" in row["message"]
