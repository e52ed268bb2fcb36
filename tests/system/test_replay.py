"""memtrack replay."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from harness import MEMTRACK, output_of, run
from libraries import debian, executable, library

MIB = 1 << 20
ONCE = ("--runs", "1")
ONLY_GLIBC = (*ONCE, "--variant", "glibc")
HANDED, ALIGNED = 20_000, 7

# One thread allocates while another frees, through a pipe. Then come aligned blocks, and 32 MiB twice over.
HANDOVER = f"""
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static int ends[2];
static void *consume(void *block)
{{
    while (read(ends[0], &block, sizeof block) > 0)
        free(block);
    return NULL;
}}
int main(void)
{{
    pthread_t thread;
    if (pipe(ends) || pthread_create(&thread, NULL, consume, NULL))
        return 1;
    for (int index = 0; index < {HANDED}; index++) {{
        void *block = malloc(777);
        if (write(ends[1], &block, sizeof block) < 0)
            return 1;
    }}
    close(ends[1]);
    pthread_join(thread, NULL);
    for (int index = 0; index < {ALIGNED}; index++)
        free(aligned_alloc(4096, 12288));
    free(malloc(32 << 20));
    free(malloc(32 << 20));
}}
"""

FAULTY = """
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
void *__libc_malloc(size_t);
void __libc_free(void *);
void free(void *block) { __libc_free(block); }
void *malloc(size_t size) { if (size == 777) { %s; } return __libc_malloc(size); }
"""


@pytest.fixture
def handover(record_once):
    return record_once(executable("handover", HANDOVER, "-pthread"))


def test_the_player_makes_the_recorded_calls_with_their_alignments_and_threads(handover, record_once):
    played = handover.report("replay", *ONLY_GLIBC)["played"]
    assert (played["aligned_allocs"], played["cross_thread_frees"], played["threads"]) == (ALIGNED, HANDED, 2)
    outer = record_once(MEMTRACK, "replay", handover.path, *ONLY_GLIBC, compare=False)
    pid = outer.value("SELECT pid FROM processes WHERE command GLOB '*/memtrack-player*'")
    again = outer.report("replay", "--pid", pid, "--module", "memtrack-player", *ONLY_GLIBC)["played"]
    for key in ("aligned_allocs", "cross_thread_frees", "threads", "frees"):
        assert again[key] == played[key], key
    # libc allocates for each thread that the player starts.
    assert 0 <= again["allocs"] - played["allocs"] <= 1


def test_the_allocator_is_asked_for_the_recorded_alignment(handover):
    spy = library("spy.so", FAULTY % "" + """
        #include <stdio.h>
        void *__libc_memalign(size_t, size_t);
        int posix_memalign(void **block, size_t alignment, size_t size)
        { fprintf(stderr, "%zu %zu\\n", alignment, size); return !(*block = __libc_memalign(alignment, size)); }""")
    assert handover.rows("replay", *ONCE, "--variant", spy)[1]["remark"] == "4096 12288"


def test_the_peak_is_what_was_live_at_once(handover):
    (row,) = handover.rows("replay", "--variant", "glibc")
    assert 32 * MIB <= row["peak_rss_bytes"] < 48 * MIB
    assert row["seconds"] > 0 and row["touch_seconds"] > 0 and row["page_faults"] > 0


def test_every_installed_allocator_is_compared(handover):
    for name in ("libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4"):
        debian(name)
    rows = handover.rows("replay", *ONCE)
    assert [row["allocator"] for row in rows if not row["settings"]] == ["glibc", "jemalloc", "mimalloc", "tcmalloc"]
    assert all(not row["failure"] and not row["remark"] and row["peak_rss_bytes"] >= 32 * MIB for row in rows), rows
    assert sum(row["fastest"] for row in rows) == sum(row["smallest"] for row in rows) == 1


def test_a_setting_takes_effect_and_the_winner_can_be_pasted(record_once):
    recording = record_once(executable("holes", """
        #include <stdlib.h>
        int main(void) {
            void *blocks[400];
            for (int i = 0; i < 400; i++) { blocks[i] = malloc(100000); if (!malloc(16)) return 1; }
            for (int i = 0; i < 400; i++) free(blocks[i]);
            return !malloc(40000000);
        }"""))
    setting = "MALLOC_MMAP_THRESHOLD_=65536"
    text = output_of(MEMTRACK, "replay", recording.path, *ONCE, "--variant", f"{setting} NOTE=it's;$x",
                     env={"MALLOC_MMAP_THRESHOLD_": 65536, "COLUMNS": 200})
    (line,) = re.findall(r"Smallest: glibc MALLOC.* MiB against .* MiB with plain glibc.*\n(.*)", text)
    assert output_of("sh", "-c", f"{line} printenv MALLOC_MMAP_THRESHOLD_ NOTE") == "65536\nit's;$x\n"
    assert "realloc" in text and "every page" in text


@pytest.mark.parametrize("fault, failure", [("raise(SIGSEGV)", "crashed: signal 11"), ("pause()", "hung"),
                                            ("return NULL", "failed"), ("_exit(0)", "failed")])
def test_a_faulty_allocator_gets_a_row_that_says_so(handover, fault, failure):
    good, bad = handover.rows("replay", "--timeout", "1s", "--variant", library("faulty.so", FAULTY % fault))
    assert bad["failure"].startswith(failure) and bad["seconds"] is None and bad["peak_rss_bytes"] is None
    assert good["fastest"] and good["smallest"] and not good["failure"]


def test_the_busiest_process_is_chosen_and_named(record_once):
    recording = record_once("sh", "-c", f"{executable('handover', HANDOVER, '-pthread')}; true")
    pid = recording.value("SELECT pid FROM processes WHERE command GLOB '/*/handover'")
    result = run(MEMTRACK, "replay", recording.path, "--csv", *ONLY_GLIBC)
    (row,) = csv.DictReader(result.stdout.splitlines())
    assert int(row["pid"]) == pid and f"pid {pid} made the most calls" in result.stderr
    shell = recording.value("SELECT pid FROM processes WHERE id = 1")
    assert recording.rows("replay", "--pid", shell, *ONLY_GLIBC)[0]["pid"] == shell


def test_bad_input_is_refused_with_a_remedy(handover):
    for arguments, remedy in [(("--variant", "nothing"), "use jemalloc"), (("--variant", "glibc oops"), "NAME=VALUE"),
                              (("--variant", "LD_PRELOAD=x"), "path first"), (("--runs", "0"), "give 1 to"),
                              (("--timeout", "soon"), "like 90s"), (("--heap", "mmap"), "only the heap malloc"),
                              (("--module", "absent"), "widen the filters"), (("--from", "1h"), "widen the filters")]:
        result = run(MEMTRACK, "replay", handover.path, *arguments)
        assert result.returncode == 2 and remedy in result.stderr, result.stderr
    assert "set TMPDIR" in run(MEMTRACK, "replay", handover.path, env={"TMPDIR": "absent"}).stderr
    alone = Path(shutil.copy(MEMTRACK, ".")).absolute()
    assert "cannot find memtrack-player" in run(alone, "replay", handover.path).stderr


def test_many_threads_that_free_each_others_blocks_play_to_the_end(record_once):
    recording = record_once(executable("swap", """
        #include <pthread.h>
        #include <stdlib.h>
        static void *shelf[64];
        static pthread_barrier_t barrier;
        static void *swap(void *seed) {
            for (size_t i = 0; i < 100; i++) {
                free(__atomic_exchange_n(&shelf[((size_t)seed + i) % 64], malloc(i * 8), __ATOMIC_ACQ_REL));
                if (i % 25 == 0) pthread_barrier_wait(&barrier);
            }
            return NULL;
        }
        int main(void) {
            pthread_t threads[300];
            pthread_barrier_init(&barrier, NULL, 300);
            for (size_t i = 0; i < 300; i++) if (pthread_create(&threads[i], NULL, swap, (void *)i)) return 1;
            for (size_t i = 0; i < 300; i++) pthread_join(threads[i], NULL);
        }""", "-pthread"))
    report = recording.report("replay", *ONLY_GLIBC)
    assert report["played"]["threads"] == 301 and report["played"]["cross_thread_frees"] > 1000
    assert not report["rows"][0]["failure"]
