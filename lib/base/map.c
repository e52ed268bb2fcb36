#include "base/map.h"

#include "base/memory.h"

/* A small map is kept sparse, since collisions cost more than its memory does. */
enum { FIRST_CAPACITY = 16, SPARSE_UP_TO = 1 << 15 };

static struct map_entry *find_entry(const struct map *map, uint64_t key)
{
    size_t index = map_home(map, key);

    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    map->entries = memory_allocate(map->capacity, sizeof *map->entries);
    for (size_t index = 0; index < old.capacity; index++)
        if (old.entries[index].value)
            *find_entry(map, old.entries[index].key) = old.entries[index];
    free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map->count >= (map->capacity <= SPARSE_UP_TO ? map->capacity / 4 : map->capacity / 4 * 3))
        grow(map);
    struct map_entry *entry = find_entry(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find_entry(map, key) - map->entries);

    /* Entries that probed past the hole move back into it, so that no tombstone is needed. */
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        if (((next - map_home(map, map->entries[next].key)) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
