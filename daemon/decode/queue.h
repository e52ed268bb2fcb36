/* Allocations and frees wait here, a few dozen at a time, while what they will touch is fetched into the cache. Taken
 * one by one, each would wait for memory three times. The decoder empties the queue before any other record is handled,
 * before the time moves, and at the end of a merge. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/decode/rings.h"

enum { QUEUE_LENGTH = 32 };

struct queued_call {
    uint64_t address;
    union {
        uint64_t size;
        uint64_t free_site; /* see heap_errors.h */
    };
    struct ring *ring;
    struct origin origin;
    uint32_t counter_set;
    bool is_free;
};

struct queue {
    uint32_t count;
    uint32_t allocation_count;
    uint32_t free_count;
    struct queued_call calls[QUEUE_LENGTH];
    /* The calls of each kind, so that a pass over one kind has no branch to mispredict. */
    struct queued_call *allocations[QUEUE_LENGTH];
    const struct live_block *freed[QUEUE_LENGTH];
};

/* The next call, for its origin to be filled in. There is always room. */
static inline struct queued_call *queue_next(struct queue *queue)
{
    return &queue->calls[queue->count];
}

/* Returns the slot of the live set at which a search for the address starts, or NULL if the set is empty. */
static inline const struct live_block *queue_add(struct queue *queue, const struct accounts *accounts,
                                                 struct ring *ring, uint64_t address, bool is_free)
{
    struct queued_call *call = &queue->calls[queue->count++];
    const struct live_set *set = &accounts->states[call->origin.heap].blocks;
    const struct live_block *home = set->blocks ? &set->blocks[live_set_home(set, address)] : NULL;

    call->address = address;
    call->ring = ring;
    call->is_free = is_free;
    __builtin_prefetch(home);
    return home;
}

static inline void queue_add_allocation(struct queue *queue, const struct accounts *accounts, struct ring *ring,
                                        uint64_t address, uint64_t size)
{
    struct queued_call *call = queue_next(queue);

    queue->allocations[queue->allocation_count++] = call;
    call->size = size;
    queue_add(queue, accounts, ring, address, false);
    map_prefetch(&accounts->counters.numbers, counter_table_pack_key(&call->origin, call->origin.thread, size));
}

static inline void queue_add_free(struct queue *queue, const struct accounts *accounts, struct ring *ring,
                                  uint64_t address)
{
    const struct live_block *home = queue_add(queue, accounts, ring, address, true);

    queue->freed[queue->free_count] = home;
    if (home)
        queue->free_count++;
}
