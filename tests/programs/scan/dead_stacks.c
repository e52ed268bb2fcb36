/* dead_stacks STACK FATE: four threads each lose a block, and leave its address in a dead frame.
 *
 * STACK is "guarded", "unguarded", "mapped", "allocated" or "static"; the program supplies the last three. Unguarded
 * stacks share one mapping, as guarded ones do from glibc 2.42 on.
 * FATE is "joined", "detached", "unjoined" or "running". */
#include <dirent.h>
#include <semaphore.h>

#include "traces.h"

enum { THREADS = 4, STACK_SIZE = 1 << 18, LOST_SIZE = 100000, HELD_SIZE = 5000, PAGE = 1 << 12 };

static char static_stacks[THREADS][STACK_SIZE] __attribute__((aligned(PAGE)));
static void *volatile supplied_stacks[THREADS];
static pthread_barrier_t all_started;
static sem_t has_lost;
static const char *fate;

static NOINLINE void lose(void)
{
    leave_in_dead_frame(calloc(1, LOST_SIZE)); /* @lost */
    stay_on_stack();
}

/* Frames that are in use are wiped, since a stale word there does hide a block. */
static NOINLINE void lose_deep_down(void)
{
    char frame[SCRUBBED_BYTES];

    keep(frame);
    lose();
    stay_on_stack();
}

static void *work(void *unused)
{
    (void)unused;
    void *volatile held = calloc(1, HELD_SIZE); /* @held */

    pthread_barrier_wait(&all_started);
    lose_deep_down();
    scrub_registers();
    sem_post(&has_lost);
    while (is(fate, "running"))
        pause();
    return held;
}

static void *supply_stack(const char *kind, size_t index)
{
    if (is(kind, "mapped"))
        return map_pages(STACK_SIZE);
    if (is(kind, "allocated"))
        return malloc(STACK_SIZE);
    return is(kind, "static") ? static_stacks[index] : NULL;
}

static pthread_t start(const char *kind, size_t index)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    supplied_stacks[index] = supply_stack(kind, index);
    if (supplied_stacks[index])
        CHECK(pthread_attr_setstack(&attributes, supplied_stacks[index], STACK_SIZE) == 0);
    if (is(kind, "unguarded"))
        CHECK(pthread_attr_setguardsize(&attributes, 0) == 0);
    if (is(fate, "detached"))
        CHECK(pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) == 0);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static int count_threads(void)
{
    DIR *folder = opendir("/proc/self/task");
    int count = 0;

    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static NOINLINE void run_threads(const char *kind)
{
    pthread_t threads[THREADS];

    pthread_barrier_init(&all_started, NULL, THREADS);
    sem_init(&has_lost, 0, 0);
    for (size_t index = 0; index < THREADS; index++)
        threads[index] = start(kind, index);
    REPEAT(THREADS) CHECK(sem_wait(&has_lost) == 0);
    if (is(fate, "joined"))
        join_threads(threads, THREADS);
    while (!is(fate, "running") && count_threads() > 1)
        sched_yield();
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    fate = arguments[2];
    run_threads(arguments[1]);
    scrub_stack();
    return 0;
}
