/* The figures of every stack of one heap, for the formats that list stacks.
 *
 * A large recording has more stacks than other programs can open, so only the heaviest keep all their callers. Every
 * total stays exact, and so do the figures of each owner and each line of Python. */
#pragma once

#include "client/export/calls.h"
#include "client/export/job.h"

enum { EVERY_MEASURE = (1 << MEASURES) - 1 };

struct sample {
    const struct process *process;
    uint32_t call;
    uint32_t stack_id; /* one of those that it stands for */
    float share;       /* the largest that it has of any measure */
    uint64_t values[MEASURES];
    uint64_t blocks[MEASURES];
};

/* Start with the first three fields, and zeros. */
struct profile {
    struct call_tree *tree;
    const char *heap;
    unsigned measures;             /* a bit for each that is wanted; the others stay 0 */
    VECTOR(struct sample) samples; /* the heaviest first */
    uint64_t totals[MEASURES];
    struct map sample_by_key;
};

bool profile_gather(struct profile *profile, struct export_job *job, struct error *error);
void profile_deinit(struct profile *profile);

/* The names of the heaps that pass the filter and were used, each once, starting with malloc. */
struct heap_names {
    const char **items;
    size_t count;
    size_t capacity;
};

void heap_names_list(struct heap_names *names, const struct export_job *job);

static inline void heap_names_deinit(struct heap_names *names)
{
    VECTOR_FREE(names);
}

/* For a format that would add heaps up: the filter's, or else malloc. It notes the others. */
const char *profile_choose_heap(struct export_job *job);
