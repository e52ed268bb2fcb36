/* Who owns the resident memory at each sample: the table `resident`.
 *
 * It has a series for each of the few dozen largest owners. A point is stored only when a series has changed, so each
 * point holds until the next. A point that is all zeros ends the series, which may begin again later. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

enum resident_kind {
    /* The anonymous mappings or the large blocks that one stack has in the named heap, except those that a pool took.
     * Blocks have a series only if a large part of them was seen not to be resident. */
    RESIDENT_BLOCKS,
    /* What the named heap's allocator or pool keeps beside its live blocks, which `blocks` and `bytes` count. */
    RESIDENT_FREE,
    /* The part of that free memory which one stack's blocks keep from being given back to the kernel. */
    RESIDENT_PINNED,
    /* The stacks of the threads that one stack created: those that run, and those that ended and were not joined. */
    RESIDENT_THREADS,
    RESIDENT_ENDED_THREADS,
    /* Shared memory that one stack has mapped. */
    RESIDENT_SHARED,
    /* Shared memory that one stack unmapped, but that still exists outside RSS. Its name is a segment_kind's. */
    RESIDENT_SEGMENTS,
    /* The globals of the named module. */
    RESIDENT_GLOBALS,
    /* The Python objects of the named type that one stack holds, as a rough estimate. */
    RESIDENT_OBJECTS,
    RESIDENT_KINDS
};

/* What keeps unmapped shared memory alive: a file in /dev/shm, only a descriptor, or System V's shmget. */
enum segment_kind { SEGMENT_NAMED, SEGMENT_OPEN, SEGMENT_SYSV, SEGMENT_KINDS };

static const char *const segment_kind_names[SEGMENT_KINDS] = {"named", "open", "sysv"};

struct resident_point {
    int64_t ms;
    uint64_t blocks;
    uint64_t bytes; /* whether or not they are resident */
    uint64_t resident_bytes;
};

void batch_put_resident(struct batch *batch, uint32_t process_id, enum resident_kind kind, const char *name,
                        uint32_t stack_id, const struct resident_point *point);

struct resident_series {
    enum resident_kind kind;
    char *name;                           /* "" if none applies */
    enum segment_kind segment;            /* what `name` says, for RESIDENT_SEGMENTS */
    uint32_t stack_id;                    /* 0 if none is known; it is not checked against the stack tree */
    VECTOR(struct resident_point) points; /* in the order of time */
};

/* All zeros is empty, as it is for a recording that memtrack 0.1.0 made. */
struct resident_table {
    VECTOR(struct resident_series);
};

bool resident_table_load(struct resident_table *table, struct recording *recording, const struct process *process,
                         struct error *error);
void resident_table_deinit(struct resident_table *table);
