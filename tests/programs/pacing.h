/* For scenarios whose resident memory is sampled, and which must therefore take their time. */
#pragma once

#include "scenario.h"

enum { KIB = 1 << 10, MIB = 1 << 20, STEPS = 96, STEP_US = 15000, HOLD_STEPS = 32, CALLS_PER_STEP = 500 };

static inline void *fill(void *block, size_t size)
{
    CHECK(block);
    return keep(memset(block, 1, size));
}

static inline void end_step(void)
{
    usleep(STEP_US);
}

/* It goes on calling the allocator, as a program does that is not yet tearing down. */
static inline void hold_steady(void)
{
    for (int step = 0; step < HOLD_STEPS; step++) {
        CHURN(CALLS_PER_STEP, 1);
        end_step();
    }
}

/* The kernel's own figure, in bytes. */
static inline void print_rss(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[KIB];

    CHECK(file && fgets(line, sizeof line, file) && strchr(line, ' '));
    printf("%ld\n", strtol(strchr(line, ' '), NULL, 10) * getpagesize());
    fclose(file);
}
