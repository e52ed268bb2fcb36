/* The daemon's own copy of the records that it has yet to handle, and their merging into one order.
 * Both transports end here. Nothing in a record is trusted: the program may be corrupting its own memory. */
#pragma once

#include "daemon/ingest/address_space.h"
#include "wire/region.h"

struct lane {
    VECTOR(uint64_t) words;
    size_t next;            /* the first word that was not handled */
    size_t overdue;         /* words before this were held back once, and go next time whatever their stamp */
    uint32_t thread;        /* the number of the thread whose records these are, or 0 */
    uint32_t shared_thread; /* the number that its late threads have in turn, or 0; see notes.c */
    bool is_common;         /* threads that have no lane take turns in it */
    uint32_t latest_tally;  /* of the block that was last allocated or freed, plus one */
    struct stack_path path;
};

/* All zeros is empty. */
struct lanes {
    struct lane *lanes[WIRE_LANES];
    uint32_t count;
    uint64_t words_received;
};

/* Returns room for `words` more words at the end of a lane, or NULL if no tracer could have got that far ahead. */
uint64_t *lanes_extend(struct lanes *lanes, uint32_t index, uint32_t words);

/* Handles the lane's records from `next` on: one at least, and then those stamped up to `limit`. Returns false at a
 * record that makes no sense. */
typedef bool lane_handler(void *context, struct lane *lane, uint64_t limit);

/* Hands over the records stamped up to `horizon`, in the order of their stamps. */
bool lanes_merge(struct lanes *lanes, uint64_t horizon, lane_handler *handle, void *context);
/* Gives back the buffers of the lanes that are empty. */
void lanes_trim(struct lanes *lanes);
void lanes_deinit(struct lanes *lanes);
