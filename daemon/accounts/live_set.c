#include "daemon/accounts/live_set.h"

#include "base/memory.h"

/* A small set that is busy is kept sparse, since collisions cost more than its memory does. Most processes are never
 * busy, and there may be thousands of them. A large set stays between a half and three quarters full, which is 43 to 64
 * bytes for each block. */
enum { FIRST_CAPACITY = 64, SPARSE_UP_TO = 1 << 16, DOUBLED_UP_TO = 1 << 19 };

static size_t limit_for(const struct live_set *set, size_t capacity)
{
    if (capacity > SPARSE_UP_TO)
        return capacity / 4 * 3;
    return set->removals >= LIVE_SET_BUSY_REMOVALS ? capacity / 8 : capacity / 2;
}

static size_t capacity_for(const struct live_set *set)
{
    size_t capacity = FIRST_CAPACITY;

    while (capacity <= DOUBLED_UP_TO && set->count >= limit_for(set, capacity))
        capacity *= 2;
    return capacity <= DOUBLED_UP_TO ? capacity : set->count / 3 * 5;
}

/* Both tables are in the order of the hash, so the old one's pages are given back as fast as the new one's are used. */
void live_set_resize(struct live_set *set)
{
    struct live_set old = *set;
    void *kept = old.blocks;

    set->capacity = capacity_for(set);
    set->blocks = memory_allocate(set->capacity, sizeof *set->blocks);
    set->limit = limit_for(set, set->capacity);
    for (size_t index = 0; index < old.capacity; index++) {
        if (!old.blocks[index].address)
            continue;
        size_t place = live_set_home(set, old.blocks[index].address);
        while (set->blocks[place].address)
            place = live_set_next(set, place);
        set->blocks[place] = old.blocks[index];
        if (old.capacity > DOUBLED_UP_TO)
            kept = memory_release_pages(kept, &old.blocks[index]);
    }
    free(old.blocks);
}

void live_set_trim(struct live_set *set)
{
    if (set->capacity > DOUBLED_UP_TO ? set->count < set->capacity / 2 : capacity_for(set) < set->capacity / 4)
        live_set_resize(set);
}

void live_set_deinit(struct live_set *set)
{
    free(set->blocks);
    *set = (struct live_set){0};
}
