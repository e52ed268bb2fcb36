/* What a snapshot tells of the part `earlier`: the memory that a process had before it was recorded. */
#pragma once

#include "store/tables/memory_history.h"

/* The two amounts add up to no more than the part. The rest of it was not understood. */
struct earlier_split {
    bool is_known; /* the process was traced, and has a snapshot */
    int64_t ms;    /* when that was taken */
    uint64_t live_bytes;
    uint64_t free_bytes;
};

/* Splits the part in one sample, by the nearest snapshot. A process that was never traced needs none of this: its one
 * sample has its live and its free memory in the usual parts. */
bool earlier_split_find(struct earlier_split *split, struct recording *recording, const struct process *process,
                        const struct memory_row *sample, struct error *error);

/* Whether most of an attached process's anonymous memory is `earlier`, so that only its holders can explain it. */
bool earlier_is_most(const struct process *process, const struct memory_row *sample);
