/* Putting the resident memory of one moment down to the user's lines. */
#pragma once

#include "analysis/peak/peak_contents.h"

/* Samples, the kernel's high-water mark and the heaps' counters can differ by this much for no real reason. Any process
 * also has a little memory that is in no block. */
enum { PEAK_NOISE_BYTES = 4 << 20 };

/* All that one line held, whatever the heaps. */
struct peak_line {
    uint64_t bytes; /* resident */
    uint64_t blocks;
    uint32_t stack_id; /* the heaviest, with its heap and its bytes */
    const struct heap_row *heap;
    uint64_t stack_bytes;
};

/* All zeros is empty. */
struct peak_lines {
    VECTOR(struct peak_line) list; /* those that pass the filter, the largest first */
    uint64_t bytes;                /* of those */
    uint64_t rest[MEMORY_PARTS];   /* what no line holds, whatever the filter */
};

/* `rss` is the whole, as it was known by `ms`. */
void peak_lines_find(struct peak_lines *lines, struct analysis *analysis, const struct process *process,
                     const struct memory_history *history, const struct peak_contents *contents, int64_t ms,
                     uint64_t rss);
void peak_lines_deinit(struct peak_lines *lines);

/* The latest at or before `ms`, and the first after it. Either may be NULL. */
struct sample_pair {
    const struct memory_row *before;
    const struct memory_row *after;
};

struct sample_pair resident_find_samples_around(const struct memory_history *history, int64_t ms);

static inline uint64_t bytes_beyond(uint64_t bytes, uint64_t base)
{
    return bytes > base ? bytes - base : 0;
}
