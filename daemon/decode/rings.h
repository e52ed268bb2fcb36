/* The daemon's own copy of the records that it has yet to handle, and their merging into one order.
 * Both transports end here. Nothing in a record is trusted: the program may be corrupting its own memory. */
#pragma once

#include "daemon/traced/stack_resolver.h"
#include "wire/region.h"

enum { RECORD_STAMP = 1 }; /* the index of the stamp among the words of a record */

struct ring {
    VECTOR(uint64_t) words;
    size_t next;                 /* the first word that was not handled */
    size_t overdue;              /* a merge left the words before this; the next takes them whatever their stamps */
    uint32_t thread;             /* the number of the thread whose records these are, or 0 */
    uint32_t reused_thread;      /* the number that each later thread in this ring gets, or 0; see note_thread */
    bool is_common;              /* the threads that have no ring of their own share this one */
    uint32_t latest_counter_set; /* plus one, of the latest allocation or free, for a WIRE_TIMING that follows */
    struct stack_path path;      /* the latest stack */
};

/* All zeros is empty. */
struct rings {
    struct ring *rings[WIRE_RINGS];
    uint32_t count;
    uint64_t words_received;
};

/* Returns room for `words` more words at the end of a ring, or NULL if no tracer could have got that far ahead. */
uint64_t *rings_extend(struct rings *rings, uint32_t index, uint32_t words);

/* Handles the ring's records from `next` on: one at least, and then those stamped up to `limit`. Returns false at a
 * record that makes no sense. */
typedef bool ring_handler(void *context, struct ring *ring, uint64_t limit);

/* Hands over the records stamped up to `last_stamp`, in the order of their stamps. */
bool rings_merge(struct rings *rings, uint64_t last_stamp, ring_handler *handle, void *context);
/* Frees the buffers of the rings that are empty. */
void rings_trim(struct rings *rings);
void rings_deinit(struct rings *rings);
