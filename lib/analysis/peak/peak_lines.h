/* Attributes the resident memory of one moment to the user's lines. */
#pragma once

#include "analysis/peak/peak_contents.h"

/* Samples, the kernel's high-water mark and the heaps' counters can differ by this much for no real reason. Any process
 * also has a little memory that is in no block. */
enum { PEAK_NOISE_BYTES = 4 << 20 };

/* All that one line held, whatever the heaps. */
struct peak_line {
    uint64_t bytes; /* resident */
    uint64_t blocks;
    uint32_t stack_id; /* the heaviest stack; `heap` and `stack_bytes` are that stack's */
    const struct heap_row *heap;
    uint64_t stack_bytes;
};

/* All zeros is empty. */
struct peak_lines {
    VECTOR(struct peak_line) list; /* those that pass the filter, the largest first */
    uint64_t bytes;                /* the sum of the list */
    uint64_t rest[MEMORY_PARTS];   /* what no line holds, whatever the filter */
};

/* Divides up `rss`, using the samples around `ms` to tell how much of `contents` was resident. */
void peak_lines_find(struct peak_lines *lines, struct analysis *analysis, const struct process *process,
                     const struct memory_history *history, const struct peak_contents *contents, int64_t ms,
                     uint64_t rss);
