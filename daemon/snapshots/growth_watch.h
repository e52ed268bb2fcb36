/* Tells, while a process runs, whether any of its stacks keeps growing. This only decides when a snapshot is worth its
 * cost. Findings are judged later, from the whole history.
 *
 * The watch looks at the counters again and again. A stack is growing once it has been at a new high in many of the
 * looks that found it changed, and until it gives back half of its gain. Imports and the loading of a model rise in the
 * same way, so a stack that runs under one of those must go on for much longer. */
#pragma once

#include "daemon/accounts/counter_table.h"
#include "daemon/symbols/stack_table.h"

/* The gains of the stacks that are growing, in bytes. */
struct gains {
    uint64_t bytes;
    uint64_t uncovered_bytes; /* gained since growth_watch_cover */
    uint64_t doubled_bytes;   /* all that was gained by the stacks whose gain has doubled since then */
};

/* All zeros is empty. */
struct growth_watch {
    VECTOR(struct watched_set) sets; /* by the number of their counter set */
    VECTOR(struct watched_stack) stacks;
    struct map stack_numbers;
    VECTOR(uint32_t) changed; /* indexes in `stacks`, during a look */
    VECTOR(uint32_t) growing; /* indexes in `stacks` */
    bool has_candidate;       /* the latest look found a stack that rose again, and does not count as growing yet */
};

/* `heaps` is indexed by the heaps' numbers. */
void growth_watch_look(struct growth_watch *watch, struct counter_table *counters, const struct heap_row *heaps,
                       struct stack_table *stack_table, int64_t ms);
struct gains growth_watch_add_up(const struct growth_watch *watch);
/* Notes that a snapshot shows all that has been gained so far. */
void growth_watch_cover(struct growth_watch *watch);
/* Takes that back, for a snapshot that came to nothing. */
void growth_watch_uncover(struct growth_watch *watch);
void growth_watch_deinit(struct growth_watch *watch);
