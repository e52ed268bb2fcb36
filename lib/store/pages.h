/* The columns of the two kinds of page: stack nodes and tallies. */
#pragma once

#include "store/columns.h"
#include "store/model.h"

enum { STACK_PARENTS, STACK_ADDRESSES, STACK_COLUMNS };

enum {
    TALLY_STACKS,
    TALLY_THREADS,
    TALLY_HEAPS,
    TALLY_SIZE_CLASSES,
    TALLY_ALLOCS,
    TALLY_BYTES,
    TALLY_SHORT_LIVED,
    TALLY_LIVE_BLOCKS,
    TALLY_LIVE_BYTES,
    TALLY_PEAKS,
    TALLY_USES,
    TALLY_TIMES,
    TALLY_FUNCTIONS, /* the pages of memtrack 0.1.0 end before this one */
    TALLY_COLUMNS,
};

void stack_page_join(struct buffer *blob, uint32_t first_id, const struct stack_node *nodes, size_t count);
/* Reads the next node, whose id is `id`. Fails unless its parent comes before it. */
bool stack_page_next(struct unpacked_columns *page, uint32_t id, struct stack_node *node);

/* `heaps` is indexed by heap number. */
void tally_page_join(struct buffer *blob, const struct tally *tallies, size_t count, const struct heap_row *heaps);
bool tally_page_unpack(struct unpacked_columns *page, struct cursor packed);
/* `tally` holds the page's previous tally, or zeros. Fails on a heap or size class that does not exist. */
bool tally_page_next(struct unpacked_columns *page, const struct heap_row *heaps, size_t heap_count,
                     struct tally *tally);
