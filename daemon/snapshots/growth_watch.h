/* Tells, while a process runs, whether any of its stacks keeps growing. This only decides when a snapshot is worth its
 * cost. Findings are judged later, from the whole history.
 *
 * The watch looks at the counters again and again. A stack is growing once it has been at a new high in many of the
 * looks that found it changed, and until it gives back half of its gain. Imports and the loading of a model rise in the
 * same way, so a stack that runs under one of those must go on for much longer.
 *
 * A stack that keeps a few of many temporaries is seldom seen at a high. It is growing if its floor, the least that it
 * holds in a window of time, rises from each window to the next. */
#pragma once

#include "daemon/accounts/counter_table.h"
#include "daemon/symbols/stack_table.h"

/* The gains of the stacks that are growing, in bytes. */
struct gains {
    uint64_t bytes;
    uint64_t uncovered_bytes; /* gained since growth_watch_cover */
    uint64_t doubled_bytes;   /* all that was gained by the stacks whose gain has doubled since then */
    uint64_t stale_bytes;     /* the same, for those whose gain is STALE_FACTOR times what it was then */
    uint64_t unshown_bytes;   /* the same, but since the last growth_watch_cover that was confirmed */
};

enum { STALE_FACTOR = 4 };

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
                       struct stack_table *stack_table, int64_t age_ms);
struct gains growth_watch_add_up(const struct growth_watch *watch);
/* Notes that a snapshot is going to show all that has been gained so far. */
void growth_watch_cover(struct growth_watch *watch);
/* One of these follows, once the snapshot has been stored or has come to nothing. */
void growth_watch_confirm(struct growth_watch *watch);
void growth_watch_uncover(struct growth_watch *watch);
void growth_watch_deinit(struct growth_watch *watch);
