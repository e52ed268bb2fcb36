/* A hash map from 64-bit keys to non-zero 32-bit values, usually an index plus one. All zeros is empty. */
#pragma once

#include "base/compiler.h"

struct map_entry {
    uint64_t key;
    uint32_t value; /* 0 marks a free entry */
} __attribute__((packed));

struct map {
    struct map_entry *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* The upper half of the result is the well-mixed one. */
static inline uint64_t hash_integer(uint64_t key)
{
    return (key ^ (key >> 32)) * 0x9e3779b97f4a7c15ULL;
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (hash_integer(key) >> 32) & (map->capacity - 1);
}

/* Returns 0 for a key that is absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    size_t index = map_home(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return map->entries[index].value;
}

/* GCC takes a function that only prefetches for one with no effect, and drops the call, unless it was inlined. */
ALWAYS_INLINE void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->entries[map_home(map, key)]);
}

void map_put(struct map *map, uint64_t key, uint32_t value);
void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);

static inline uint64_t map_key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Numbers distinct keys from 1, in the order in which they are first given. */
static inline uint32_t map_number(struct map *numbers, uint64_t key)
{
    uint32_t number = map_get(numbers, key);

    if (!number) {
        number = (uint32_t)numbers->count + 1;
        map_put(numbers, key, number);
    }
    return number;
}
