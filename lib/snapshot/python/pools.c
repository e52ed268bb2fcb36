/* pymalloc cuts each arena into pools, and each pool into slots of one size. No symbol leads to the arenas, but a pool
 * is aligned to its size and begins with a header that can be told from other data. */
#include "python/allocator.h"
#include "snapshot/python/python_heap.h"

enum { LARGE_POOL = 1 << 14, SMALL_POOL = 1 << 12, FIRST_MINOR_WITH_LARGE_POOLS = 10, POOLS_IN_ARENA = 64 };

struct pool_header {
    uint32_t used;
    uint32_t padding;
    uint64_t first_free;
    uint64_t next_pool;
    uint64_t previous_pool;
    uint32_t arena;
    uint32_t size_class;
    uint32_t next_offset; /* the slots from here on have never been used */
    uint32_t last_offset;
};

struct pool_walk {
    struct python_heap *python;
    uint32_t pool_size;
    uint32_t arena;     /* the index of the arena that the latest pool is in */
    uint64_t arena_end; /* it reaches at least this far; 0 outside an arena */
};

static uint32_t slot_size(const struct pool_header *header)
{
    return (header->size_class + 1) * PYMALLOC_ALIGNMENT;
}

static bool is_pool(const struct pool_header *header, uint64_t address, uint32_t pool_size)
{
    if (header->size_class >= PYMALLOC_LARGEST / PYMALLOC_ALIGNMENT)
        return false;
    uint32_t size = slot_size(header);
    return header->last_offset == pool_size - size && header->next_offset > sizeof *header &&
           header->next_offset <= pool_size && (header->next_offset - sizeof *header) % size == 0 &&
           header->used <= pool_size / size && (!header->first_free || header->first_free - address < pool_size);
}

/* If the pool changes while it is read, its free list may end early. Identification then finds the dead slots. */
static void add_slots(struct pool_walk *walk, uint64_t address, struct pool_header header)
{
    uint64_t words[LARGE_POOL / WORD];
    bool is_free[LARGE_POOL / PYMALLOC_ALIGNMENT] = {0};

    if (!header.used)
        return;
    if (header.first_free) {
        memory_source_read(walk->python->source, address, words, walk->pool_size);
        memcpy(&header, words, sizeof header);
        if (!is_pool(&header, address, walk->pool_size))
            return;
    }
    for (uint64_t offset = header.first_free - address;
         offset < walk->pool_size && offset % PYMALLOC_ALIGNMENT == 0 && !is_free[offset / PYMALLOC_ALIGNMENT];
         offset = words[offset / WORD] - address)
        is_free[offset / PYMALLOC_ALIGNMENT] = true;

    uint32_t size = slot_size(&header);
    for (uint32_t offset = sizeof header; offset < header.next_offset; offset += size)
        if (!is_free[offset / PYMALLOC_ALIGNMENT])
            heap_map_add(walk->python->map, address + offset, size, ORIGIN_PYMALLOC);
}

/* An arena uses its pools in order, and a pool keeps its header once it is empty again. So an arena is a run of pools
 * with one index, and then zeros. It has room for one pool less if it is not aligned itself. */
static void walk_region(struct pool_walk *walk, const struct source_region *region)
{
    static const struct pool_header unused;
    struct heap_map *map = walk->python->map;
    uint64_t pool_size = walk->pool_size;
    bool follows_unused = false;

    walk->arena_end = 0;
    for (uint64_t address = roundup(region->start, pool_size); address + pool_size <= region->end;
         address += pool_size) {
        struct pool_header header;

        memory_source_read(walk->python->source, address, &header, sizeof header);
        if (is_pool(&header, address, walk->pool_size)) {
            if (follows_unused && address == walk->arena_end + pool_size)
                heap_map_claim(map, walk->arena_end, address, ORIGIN_PYMALLOC);
            if (header.arena != walk->arena || address > walk->arena_end)
                walk->arena_end = address + (POOLS_IN_ARENA - 1) * pool_size;
            walk->arena = header.arena;
            follows_unused = false;
            add_slots(walk, address, header);
            heap_map_claim(map, address, address + pool_size, ORIGIN_PYMALLOC);
            continue;
        }
        follows_unused = memcmp(&header, &unused, sizeof header) == 0;
        if (!follows_unused)
            walk->arena_end = 0;
        if (address < walk->arena_end)
            heap_map_claim(map, address, address + pool_size, ORIGIN_PYMALLOC);
    }
}

void python_heap_find_pools(struct python_heap *python)
{
    struct pool_walk walk = {python,
                             .pool_size = python->minor < FIRST_MINOR_WITH_LARGE_POOLS ? SMALL_POOL : LARGE_POOL};

    if (!python->minor || (python->layout && python->layout->is_free_threaded))
        return;
    VECTOR_EACH (region, &python->source->regions)
        if (region->kind == REGION_ANONYMOUS && memory_source_resident(python->source, region->start, region->end))
            walk_region(&walk, region);
}
