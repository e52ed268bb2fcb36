/* The arithmetic that the analyses share: differences that stop at zero, sums by key, and sorting. */
#pragma once

#include <sys/param.h>

#include "base/map.h"
#include "base/vector.h"

struct amount {
    uint64_t blocks;
    uint64_t bytes;
};

static inline void amount_add(struct amount *sum, uint64_t blocks, uint64_t bytes)
{
    sum->blocks += blocks;
    sum->bytes += bytes;
}

/* How far `bytes` exceeds `base`, or 0 if it does not. */
static inline uint64_t bytes_beyond(uint64_t bytes, uint64_t base)
{
    return bytes > base ? bytes - base : 0;
}

static inline uint64_t absolute_difference(uint64_t one, uint64_t other)
{
    return MAX(one, other) - MIN(one, other);
}

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Numbers distinct keys from 1, in the order in which they are first given. */
static inline uint32_t number_key(struct map *numbers, uint64_t key)
{
    uint32_t number = map_get(numbers, key);

    if (!number) {
        number = (uint32_t)numbers->count + 1;
        map_put(numbers, key, number);
    }
    return number;
}

/* Points to the item of `vector` that adds up `key`, and adds a zeroed one for a new key. `numbers` is a map that is
 * used with this vector alone. */
#define SUM_FOR_KEY(vector, numbers, key)                                                     \
    ({                                                                                        \
        uint32_t sum_number = number_key(numbers, key);                                       \
        sum_number > (vector)->count ? VECTOR_ADD(vector) : &(vector)->items[sum_number - 1]; \
    })

/* A comparator's result for one key. Join several keys with `?:`, which goes on to the next only after a tie. */
#define ASCENDING(left, right) (((left) > (right)) - ((left) < (right)))
#define DESCENDING(left, right) ASCENDING(right, left)

/* An empty vector's items are NULL, which qsort does not allow. */
#define SORT_ITEMS(vector, compare) \
    ((vector)->count ? qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare) : (void)0)
