/* The blobs of the table `tally_pages`, which hold a process's counter sets. recording.h has the functions that read
 * them, and docs/reference.md explains each column. */
#pragma once

#include "store/format/columns.h"
#include "store/model.h"

enum {
    COUNTER_SET_STACKS,
    COUNTER_SET_THREADS,
    COUNTER_SET_HEAPS,
    COUNTER_SET_SIZE_CLASSES,
    COUNTER_SET_ALLOCS,
    COUNTER_SET_BYTES,
    COUNTER_SET_SHORT_LIVED,
    COUNTER_SET_LIVE_BLOCKS,
    COUNTER_SET_LIVE_BYTES,
    COUNTER_SET_PEAKS,
    COUNTER_SET_USES,
    COUNTER_SET_TIMES,
    COUNTER_SET_FUNCTIONS, /* a blob that memtrack 0.1.0 wrote ends before this column */
    COUNTER_SET_COLUMNS,
};

/* Appends the joined columns of the counter sets to `blob`. `heaps` is indexed by heap number. */
void counter_set_blob_join(struct buffer *blob, const struct counter_set *counter_sets, size_t count,
                           const struct heap_row *heaps);
