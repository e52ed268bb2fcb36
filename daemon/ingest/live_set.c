#include "daemon/ingest/live_set.h"

#include "base/memory.h"

/* A small set is kept sparse, since collisions cost more than its memory does. */
enum { FIRST_CAPACITY = 1024, SPARSE_UP_TO = 1 << 16 };

void live_set_grow(struct live_set *set)
{
    struct live_set old = *set;
    size_t capacity = old.blocks ? (old.mask + 1) * 2 : FIRST_CAPACITY;

    set->blocks = memory_allocate(capacity, sizeof *set->blocks);
    set->mask = capacity - 1;
    set->limit = capacity <= SPARSE_UP_TO ? capacity / 8 : capacity / 4 * 3;
    for (size_t index = 0; old.blocks && index <= old.mask; index++) {
        if (!old.blocks[index].address)
            continue;
        size_t place = live_set_home(set, old.blocks[index].address);
        while (set->blocks[place].address)
            place = (place + 1) & set->mask;
        set->blocks[place] = old.blocks[index];
    }
    free(old.blocks);
}

void live_set_deinit(struct live_set *set)
{
    free(set->blocks);
    *set = (struct live_set){0};
}
