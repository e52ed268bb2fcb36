/* Which stacks held one heap's live bytes at given moments, as massif's format wants them. */
#pragma once

#include "analysis/analysis.h"

struct stack_bytes {
    uint32_t stack_id;
    uint64_t bytes;
};

/* Set `ms` and `is_detailed`, and zero the rest. It counts all blocks whose stacks pass the filter, however old. */
struct heap_snapshot {
    int64_t ms; /* it is taken as this millisecond ends */
    bool is_detailed;
    uint64_t bytes;
    VECTOR(struct stack_bytes) stacks; /* only if it is detailed; one stack may appear several times */
};

/* Fills in `count` snapshots, which are in the order of time. */
bool heap_snapshots_take(struct heap_snapshot *snapshots, size_t count, struct analysis *analysis,
                         const struct process *process, uint32_t heap, struct error *error);
