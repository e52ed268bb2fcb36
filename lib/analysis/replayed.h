/* The blocks that are live at some point of a replay of a process's events. All zeros is empty. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct replayed_block {
    uint64_t size;
    int64_t allocated_ms;
    uint32_t counter_set; /* in an unused slot, the next unused one */
};

struct replayed {
    VECTOR(struct replayed_block) slots;
    uint32_t unused_slot; /* slots are numbered from 1 */
    struct map slot_by_block;
};

static inline struct replayed_block *replayed_add(struct replayed *replayed, uint64_t block)
{
    uint32_t slot = replayed->unused_slot;

    if (slot) {
        replayed->unused_slot = replayed->slots.items[slot - 1].counter_set;
    } else {
        VECTOR_ADD(&replayed->slots);
        slot = (uint32_t)replayed->slots.count;
    }
    map_put(&replayed->slot_by_block, block, slot);
    return &replayed->slots.items[slot - 1];
}

/* Returns NULL for a block that was not added. */
static inline struct replayed_block *replayed_find(const struct replayed *replayed, uint64_t block)
{
    uint32_t slot = map_get(&replayed->slot_by_block, block);

    return slot ? &replayed->slots.items[slot - 1] : NULL;
}

static inline void replayed_remove(struct replayed *replayed, uint64_t block, struct replayed_block *slot)
{
    map_remove(&replayed->slot_by_block, block);
    slot->counter_set = replayed->unused_slot;
    replayed->unused_slot = (uint32_t)(slot - replayed->slots.items) + 1;
}

static inline void replayed_deinit(struct replayed *replayed)
{
    VECTOR_FREE(&replayed->slots);
    map_deinit(&replayed->slot_by_block);
}
