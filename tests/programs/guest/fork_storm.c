/* fork_storm PLUGIN...: forks, starts threads and loads libraries, while other threads make allocations that are large
 * enough to be mapped, from call sites that the tracer has not seen. Each child allocates too.
 *
 * A library's sites are new again each time that it is loaded. Prints how many children there were. */
#include <malloc.h>
#include <stdatomic.h>

#include "../scenario.h"

enum { FORKERS = 2, FORKS = 60, ALLOCATORS = 3, LARGE = 256 << 10, SITES = 1024, CHILD_SIZE = 4321 };

static atomic_bool is_over;
static char **plugins;

#define SITE(number) \
    case number:     \
        return keep(malloc(LARGE + (number)));
#define TIMES_4(each, number) each(4 * (number)) each(4 * (number) + 1) each(4 * (number) + 2) each(4 * (number) + 3)
#define SITES_4(number) SITE(4 * (number)) SITE(4 * (number) + 1) SITE(4 * (number) + 2) SITE(4 * (number) + 3)
#define SITES_16(number) \
    SITES_4(4 * (number)) SITES_4(4 * (number) + 1) SITES_4(4 * (number) + 2) SITES_4(4 * (number) + 3)
#define SITES_64(number) \
    SITES_16(4 * (number)) SITES_16(4 * (number) + 1) SITES_16(4 * (number) + 2) SITES_16(4 * (number) + 3)
#define SITES_256(number) TIMES_4(SITES_64, number)

/* NOLINTNEXTLINE(readability-function-size) */
static NOINLINE void *allocate_at(unsigned site)
{
    switch (site % SITES) {
        SITES_256(0) SITES_256(1) SITES_256(2) SITES_256(3)
    }
    return NULL;
}

static void *allocate_once(void *unused)
{
    static _Atomic unsigned next_site;

    free(allocate_at(next_site++));
    return unused;
}

static void *allocate(void *unused)
{
    while (!is_over) {
        allocate_once(NULL);
        usleep(100);
    }
    return unused;
}

static void *start_many_threads(void *unused)
{
    while (!is_over)
        join_thread(start_thread(allocate_once, NULL, 0));
    return unused;
}

static void *load_libraries(void *unused)
{
    for (char **path = plugins; !is_over; path = path[1] ? path + 1 : plugins) {
        void *plugin = open_plugin(*path);

        run_plugin(plugin);
        dlclose(plugin);
    }
    return unused;
}

static void *fork_children(void *unused)
{
    for (int number = 0; number < FORKS; number++) {
        pid_t child = fork();

        if (child == 0) {
            allocate_once(NULL);
            LEAK(LEAKS, CHILD_SIZE); /* @child */
            _exit(0);
        }
        CHECK(exit_code_of(child) == 0);
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t allocators[ALLOCATORS];
    pthread_t forkers[FORKERS];

    CHECK(count > 1);
    plugins = arguments + 1;
    mallopt(M_MMAP_THRESHOLD, LARGE);
    start_threads(allocators, ALLOCATORS, allocate, 0);
    pthread_t others[] = {start_thread(start_many_threads, NULL, 0), start_thread(load_libraries, NULL, 0)};
    start_threads(forkers, FORKERS, fork_children, 0);
    join_threads(forkers, FORKERS);
    is_over = true;
    join_threads(allocators, ALLOCATORS);
    join_threads(others, LENGTH(others));
    printf("%d\n", FORKERS * FORKS);
    return 0;
}
