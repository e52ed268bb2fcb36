/* What Python's cycle collector has freed, by the stack that allocated it. Such memory was garbage that had to wait for
 * a collection. Collections during the interpreter's shutdown do not count, and mappings are not followed. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* The figures cover all of the process's life so far. They are weighted as the heap's own counters are, so they are
 * estimates if it is sampled. A stack of which only a few KiB were collected may have no row. A line
 * often frees many temporaries too, so compare `bytes` with what it held, and not with all that it allocated. */
struct collected_row {
    uint32_t stack_id;
    uint8_t heap; /* the heap's number */
    uint64_t blocks;
    uint64_t bytes;
};

struct collected_rows {
    VECTOR(struct collected_row);
};

/* Replaces an earlier version of the row. `heap` is the name of the row's heap. */
void batch_put_collected(struct batch *batch, uint32_t process_id, const char *heap, const struct collected_row *row);

/* Adds a process's rows. Stack ids are not checked. */
bool collected_garbage_load(struct collected_rows *rows, struct recording *recording, const struct process *process,
                            struct error *error);
