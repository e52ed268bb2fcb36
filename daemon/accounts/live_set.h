/* The live blocks of one heap, by address. All zeros is empty. */
#pragma once

#include "base/map.h"

struct live_block {
    uint64_t address; /* 0 in an empty slot */
    uint64_t size;
    uint64_t number : 60;
    uint64_t is_sample : 1; /* it stands for others like it; see weight_of_sample */
    uint64_t form : 2;      /* a wire_form */
    uint64_t releasing : 1; /* a realloc has begun on it, so another thread may get its address at any moment */
    uint32_t counter_set;
    uint32_t allocated_ms; /* it wraps, and is only for telling whether it was short-lived */
};

struct live_set {
    struct live_block *blocks;
    size_t capacity;
    size_t count;
    size_t limit; /* the count at which it grows */
    uint64_t removals;
};

/* A set that has had this many removals is busy, and is given more room. */
enum { LIVE_SET_BUSY_REMOVALS = 1 << 14 };

void live_set_resize(struct live_set *set);
/* Shrinks a set that has lost many blocks. */
void live_set_trim(struct live_set *set);
void live_set_deinit(struct live_set *set);

/* It has 32 bits. */
static inline uint64_t live_set_hash(uint64_t address)
{
    return hash_integer(address) >> 32;
}

static inline size_t live_set_home(const struct live_set *set, uint64_t address)
{
    return live_set_hash(address) * set->capacity >> 32;
}

static inline size_t live_set_next(const struct live_set *set, size_t index)
{
    return index + 1 == set->capacity ? 0 : index + 1;
}

/* Returns the block at `address`, or the empty slot where it belongs. Blocks move when the set changes. */
static inline struct live_block *live_set_slot(struct live_set *set, uint64_t address)
{
    if (UNLIKELY(set->count >= set->limit))
        live_set_resize(set);
    size_t index = live_set_home(set, address);

    while (set->blocks[index].address != address && set->blocks[index].address)
        index = live_set_next(set, index);
    return &set->blocks[index];
}

/* Entries that probed past the hole move back into it, so that no tombstone is needed. */
static inline void live_set_remove(struct live_set *set, struct live_block *block)
{
    size_t hole = (size_t)(block - set->blocks);

    for (size_t next = live_set_next(set, hole); set->blocks[next].address; next = live_set_next(set, next)) {
        /* A difference that wraps around still compares as the distance around the table does. */
        if (next - live_set_home(set, set->blocks[next].address) >= next - hole) {
            set->blocks[hole] = set->blocks[next];
            hole = next;
        }
    }
    set->blocks[hole].address = 0;
    set->count--;
    if (UNLIKELY(++set->removals == LIVE_SET_BUSY_REMOVALS))
        set->limit = 0; /* so that the next look-up resizes it */
}
