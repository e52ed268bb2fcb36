/* The sweep's view of the memory of a process: a run of pages at a time, in the order of their addresses. Pages that
 * were never written are left out, and so are dead stack frames. */
#pragma once

#include <sys/param.h>

#include "daemon/inspect/dead_frames.h"

enum { MEMORY_WINDOW_SIZE = 1 << 18, MEMORY_ASIDE_SIZE = 1 << 10 };

/* Start with the first five fields, and zeros. */
struct memory_window {
    struct inspected *inspected;
    const struct areas *areas;
    const struct graph *graph;
    struct dead_frames *dead_frames;
    bool skips_inherited_pages;

    const struct area *area; /* the one that is being read; the user moves it on */
    uint64_t start;
    uint64_t end;
    uint64_t words[MEMORY_WINDOW_SIZE / sizeof(uint64_t)];

    /* For single words outside the window. */
    uint64_t aside_start;
    uint64_t aside[MEMORY_ASIDE_SIZE / sizeof(uint64_t)];
};

/* Moves the window to the first page of the area, from that of `address` on and below `end`, that is worth reading.
 * Returns `address` or the start of that page, whichever is higher, or `end` if there is none. */
uint64_t memory_window_move(struct memory_window *window, uint64_t address, uint64_t end);

/* Moves `*address` on to the next words below `end` that are worth reading, and returns how many there are. */
static inline size_t memory_window_next(struct memory_window *window, uint64_t *address, uint64_t end,
                                        const uint64_t **words)
{
    *address = roundup(*address, sizeof **words);
    if (*address + sizeof **words <= end && (*address < window->start || *address >= window->end))
        *address = memory_window_move(window, *address, end);
    if (*address + sizeof **words > end)
        return 0;
    *words = window->words + (*address - window->start) / sizeof **words;
    return (MIN(end, window->end) - *address) / sizeof **words;
}

/* Reads an aligned word anywhere, and leaves the window where it is. It is a word_reader. */
uint64_t memory_window_peek(void *context, uint64_t address);
