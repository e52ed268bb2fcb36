"""Suppressions mean what they do to LeakSanitizer, which these tests ask too."""

import re
from pathlib import Path

import pytest
from attaching import Attachment, Puppet
from harness import MEMTRACK, Recorder, output_of, run
from libraries import executable

# Each leak has a size of its own. They are made on a thread, whose stack is gone by the time of any scan.
LEAKY = """\
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>
template <typename T> T *make(int size) { return static_cast<T *>(malloc(size)); }
template <typename T> std::pair<T, T> *fill(int size) { return static_cast<std::pair<T, T> *>(malloc(size)); }
template <typename T> struct box {};
struct record { char bytes[1007]; };
__attribute__((optimize("O2"))) static void *by_either(int which) { return which ? calloc(1, 1001) : malloc(1002); }
static void lose()
{
    char text[1009] = "";
    for (int which = 0; which < 2; which++) by_either(which);
    realloc(malloc(1), 1003);
    aligned_alloc(64, 1024);
    make<int>(1005);
    make<char>(1006);
    new record;
    fill<box<int>>(1008);
    strdup(static_cast<char *>(memset(text, 'x', sizeof text - 1)));
}
int main()
{
    for (puts("done"); fflush(stdout) == 0 && getchar() != EOF; puts("done")) std::thread(lose).join();
}
"""
SIZES = {1001, 1002, 1003, 1024, 1005, 1006, 1007, 1008, 1009}
PATTERNS = {
    "calloc": {1001},
    "realloc$": {1003},
    "aligned_alloc": {1024},
    "malloc$": {1002, 1005, 1006, 1008},
    "operator new": {1007},
    "strdup$": {1009},
    "int* make<int>(int)": {1005},
    "^char* make<char>": {1006},
    "make<": {1005, 1006},
    "^std::pair<box<int>, box<int> >* fill<box<int> >(int)$": {1008},
    "void* make_nothing<int>": set(),
}


def build(path, *flags):
    return executable(path, LEAKY, "-g", "-w", "-pthread", *flags, language="c++")


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    return build(tmp_path_factory.mktemp("leaky") / "leaky")


@pytest.fixture(scope="module")
def recording(leaky):
    return Recorder(leaky.parent)(leaky, input="\n")


def suppressed_sizes(recording, pattern):
    Path("my.supp").write_text(f"leak:{pattern}\n")
    rows = recording.rows("leaks", "--by", "stack", "--all", "--suppressions", "my.supp")
    return {row["bytes"] for row in rows if row["suppressed"]} & SIZES


@pytest.mark.parametrize("pattern, sizes", PATTERNS.items(), ids=list(PATTERNS))
def test_a_pattern_covers_what_it_names(recording, pattern, sizes):
    assert suppressed_sizes(recording, pattern) == sizes


def test_leak_sanitizer_agrees():
    sanitized = build("sanitized", "-fsanitize=address")
    for pattern, sizes in PATTERNS.items():
        Path("my.supp").write_text(f"leak:{pattern}\n")
        report = run(sanitized, input="\n", env={"LSAN_OPTIONS": "suppressions=my.supp:fast_unwind_on_malloc=0"}).stderr
        if "ptrace" in report:
            pytest.skip("not applicable: LeakSanitizer may not use ptrace here")
        assert SIZES - set(map(int, re.findall(r"Direct leak of (\d+) byte", report))) == sizes, pattern


def test_clangs_spelling_of_a_template(recording):
    assert suppressed_sizes(recording, "^std::pair<box<int>, box<int>>* fill<box<int>>(int)$") == {1008}


def test_gccs_name_for_a_function_that_it_intercepts(recording):
    assert suppressed_sizes(recording, "^__interceptor_calloc$") == {1001}


@pytest.mark.tuned
@pytest.mark.ptrace
def test_an_attached_process_tells_the_functions_apart(leaky):
    with Puppet(leaky) as puppet:
        with Attachment(puppet.pid) as attachment:
            puppet.do("")
            output_of(MEMTRACK, "leaks", attachment.recording.path, "--scan")
            recording = attachment.interrupt()
    assert (suppressed_sizes(recording, "^calloc"), suppressed_sizes(recording, "^realloc")) == ({1001}, {1003})


GROWING = """\
#include <stdlib.h>
#include <unistd.h>
void *kept[400];
int count;
void keep(int size) { kept[count++] = calloc(1, size); }
void accepted(void) { keep(1 << 16); }
void unnoticed(void) { keep(1 << 15); }
int main(void) { for (int step = 0; step < 200; step++) { accepted(); unnoticed(); usleep(5000); } }
"""


def test_the_gate_on_growth_sees_past_a_suppressed_caller_of_the_same_site(record_once):
    recording = record_once(executable("growing", GROWING, "-g"), compare=False)
    for text, status in (("leak:^accepted", 1), ("leak:^accepted\nleak:^unnoticed", 0), ("leak:^calloc", 0)):
        Path("my.supp").write_text(text)
        result = run(MEMTRACK, "leaks", recording.path, "--suppressions", "my.supp", "--fail-on-growth=1K/s")
        assert result.returncode == status, result.stderr
