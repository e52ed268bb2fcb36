/* long_service ROUNDS [wait]: far more events than a small file holds, and memory of every kind that has a verdict.
 * What grows does so by the clock, whatever the load. It prints its rounds and its steps of growth. */
#include <time.h>

#include "scenario.h"
#include "tracer/memtrack.h"

enum {
    LEAST_STEPS = 300,
    STEP_MS = 5,
    MAX_STEPS = 1 << 16,
    CALLS_PER_ROUND = 1000,
    SLOTS = 512,
    ENTRY = 1000,
    LOST_SIZE = 333,
    PEAK = 200 << 20,
    PAGE = 1 << 16,
    MAX_SIZE = 900,
};

static void *cache[MAX_STEPS];
static void *pool[SLOTS];
static void *scratch[SLOTS];
static void *early[LEAKS];
static void *table;
static unsigned seed;

static long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* One site, whose entries come from any of several stacks. */
static NOINLINE void replace_entry(int depth)
{
    if (depth) {
        replace_entry(depth - 1);
    } else {
        void **slot = &pool[rand_r(&seed) % SLOTS];

        free(*slot);
        *slot = calloc(1, ENTRY); /* @pool */
    }
    stay_on_stack();
}

static void serve_round(void)
{
    REPEAT(CALLS_PER_ROUND)
    {
        void **slot = &scratch[rand_r(&seed) % SLOTS];

        free(*slot);
        *slot = malloc(1 + rand_r(&seed) % MAX_SIZE); /* @scratch */
    }
    REPEAT(SLOTS)
    {
        free(scratch[repetition]);
        scratch[repetition] = NULL;
    }
    REPEAT(LEAKS) replace_entry(rand_r(&seed) % 8);
}

static NOINLINE void grow(long step)
{
    void *outgrown = table;

    keep(calloc(1, LOST_SIZE));                   /* @lost */
    cache[step] = calloc(1, ENTRY);               /* @cache */
    table = calloc((size_t)step + 1, ENTRY / 10); /* @table */
    keep(cache);
    free(outgrown);
}

int main(int count, char **arguments)
{
    long least_rounds = count > 1 ? strtol(arguments[1], NULL, 0) : 0;
    char *mapping = mmap(NULL, (size_t)4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @mapping */
    long rounds = 0;
    long steps = 0;

    free(keep(malloc(PEAK))); /* @peak */
    CHECK(munmap(mapping, PAGE) == 0);
    REPEAT(LEAKS) early[repetition] = calloc(1, ENTRY); /* @early */
    REPEAT(SLOTS * 16) replace_entry(rand_r(&seed) % 8);
    if (count > 2)
        wait_for_test();
    for (long start_ms = now_ms(); rounds < least_rounds || steps < LEAST_STEPS;) {
        while (steps < (now_ms() - start_ms) / STEP_MS && steps < MAX_STEPS)
            grow(steps++);
        if (rounds == least_rounds / 2)
            CHECK(munmap(mapping + PAGE, PAGE) == 0);
        if (rounds++ >= least_rounds)
            usleep(1000);
        serve_round();
    }
    if (count > 2)
        wait_for_test();
    memtrack_mark("last");
    REPEAT(LEAKS / 2) free(early[repetition]);
    CHURN(LEAKS, 7); /* @last */
    printf("%ld %ld\n", rounds, steps);
    return 0;
}
