/* The columns of the two kinds of page: stack nodes and counter sets. */
#pragma once

#include "store/format/columns.h"
#include "store/model.h"

enum { STACK_PARENTS, STACK_ADDRESSES, STACK_COLUMNS };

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
    COUNTER_SET_FUNCTIONS, /* the pages of memtrack 0.1.0 end before this one */
    COUNTER_SET_COLUMNS,
};

void stack_page_join(struct buffer *blob, uint32_t first_id, const struct stack_node *nodes, size_t count);
/* Reads the next node, whose id is `id`. Fails unless its parent comes before it. */
bool stack_page_next(struct unpacked_columns *page, uint32_t id, struct stack_node *node);

/* `heaps` is indexed by heap number. */
void counter_set_page_join(struct buffer *blob, const struct counter_set *counter_sets, size_t count,
                           const struct heap_row *heaps);
bool counter_set_page_unpack(struct unpacked_columns *page, struct cursor packed);
/* `counter_set` holds the page's previous counter set, or zeros. Fails on a heap or size class that does not exist. */
bool counter_set_page_next(struct unpacked_columns *page, const struct heap_row *heaps, size_t heap_count,
                           struct counter_set *counter_set);
