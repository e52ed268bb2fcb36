/* dlopen_race PLUGIN PLUGIN: opens and closes them in turn, while four threads allocate from new call sites. */
#include <sched.h>
#include <stdatomic.h>

#include "scenario.h"

#define TIMES_4(code) code code code code
#define TIMES_1024(code) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(code)))))

enum { THREADS = 4, SITES = 1024, LOADS = 128 };

static atomic_int loads_begun;

/* Spreads the sites over all of the loads. */
static NOINLINE void release_and_keep_pace(void *block, int *site)
{
    free(block);
    while (loads_begun * (SITES / LOADS) <= *site)
        sched_yield();
    ++*site;
}

static void *allocate_from_new_sites(void *unused)
{
    int site = 0;

    TIMES_1024(release_and_keep_pace(malloc(24), &site);) /* @sites */
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];

    CHECK(count == 3);
    start_threads(threads, THREADS, allocate_from_new_sites, 0);
    while (loads_begun < LOADS) {
        void *plugin = open_plugin(arguments[1 + loads_begun++ % 2]);

        run_plugin(plugin);
        dlclose(plugin);
    }
    join_threads(threads, THREADS);
    return 0;
}
