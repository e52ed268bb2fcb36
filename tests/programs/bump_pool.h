/* The smallest allocator that there is: it hands out one mapping piece by piece, and takes nothing back. */
#pragma once

#include "scenario.h"

enum { BUMP_POOL_SIZE = 8 << 20, BUMP_ALIGNMENT = 16 };

static inline void *bump(size_t size)
{
    static char *next;

    if (!next)
        next = map_pages(BUMP_POOL_SIZE); /* @mapping */
    next += (size + BUMP_ALIGNMENT - 1) / BUMP_ALIGNMENT * BUMP_ALIGNMENT;
    return next - (size + BUMP_ALIGNMENT - 1) / BUMP_ALIGNMENT * BUMP_ALIGNMENT;
}
