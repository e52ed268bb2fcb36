/* The figures of every stack of one heap, for the formats that list stacks.
 *
 * A large recording has more stacks than other programs can open, so only the heaviest keep all their callers. Every
 * total stays exact, and so do the figures of each owner and each line of Python. */
#pragma once

#include "analysis/stacks/call_tree.h"
#include "client/export/job.h"

enum { EVERY_MEASURE = (1 << MEASURES) - 1 };

struct sample {
    const struct process *process;
    uint32_t call;
    uint32_t stack_id; /* one of the stacks that end at that call */
    float share;       /* its largest share of any measure's total */
    uint64_t values[MEASURES];
    uint64_t blocks[MEASURES];
};

/* Start with `measures`, `tree.by_name` if wanted, and zeros. */
struct profile {
    unsigned measures; /* a bit for each wanted measure; the others stay 0 */
    struct call_tree tree;
    const char *heap;
    VECTOR(struct sample) samples; /* the heaviest first */
    uint64_t totals[MEASURES];
    struct map sample_by_key;
    location_vector locations; /* room for a writer to list one sample's frames */
};

/* Chooses the heap and finds its samples. The recording is then disconnected. */
bool profile_gather(struct profile *profile, struct export_job *job, struct error *error);
void profile_deinit(struct profile *profile);

/* Chooses the one heap for a format that would add heaps up, and adds a note that names the other heaps. */
const char *profile_choose_heap(struct export_job *job);
