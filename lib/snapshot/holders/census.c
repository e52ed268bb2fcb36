#include "snapshot/holders/census.h"

#include "base/sort.h"

uint64_t census_guessed_bytes(const struct memory_source *source, uint64_t start, uint64_t size)
{
    uint64_t anonymous = memory_source_resident(source, start, start + size);
    const struct source_region *region = anonymous ? NULL : memory_source_region(source, start);

    if (!region || region->kind != REGION_SHARED)
        return anonymous;
    uint64_t first = (start - region->start) / source->page_size;
    uint64_t end = (MIN(start + size, region->end) - region->start) / source->page_size;

    return page_states_count(&region->states, first, end, PAGE_RESIDENT, PAGE_RESIDENT) * source->page_size;
}

uint32_t *census_merge_types(const struct heap_map *map)
{
    uint32_t *merged = memory_allocate(map->types.count, sizeof *merged);
    CLEANUP(interner_deinit) struct interner texts = {0};
    CLEANUP(map_deinit) struct map first_of_name = {0};

    for (uint32_t index = 1; index < map->types.count; index++) {
        const struct block_type *type = &map->types.items[index];

        merged[index] = index;
        if (type->kind == TYPE_GLOBAL)
            continue;
        uint32_t name = interner_add_text(&texts, type->name);
        uint64_t key = map_key_of_pair(name, interner_add_text(&texts, type->module));
        uint32_t first = map_get(&first_of_name, key);

        if (first)
            merged[index] = first;
        else
            map_put(&first_of_name, key, index);
    }
    return merged;
}

struct type_row census_name_type(struct stored_snapshot *result, const struct block_type *type)
{
    return (struct type_row){
        .type = stored_snapshot_keep(result, type->name ?: "unknown"),
        .type_module = type->kind == TYPE_PYTHON ? stored_snapshot_keep(result, type->module) : NULL,
    };
}

int census_compare_types(const void *left, const void *right)
{
    const struct type_row *one = left;
    const struct type_row *other = right;

    return DESCENDING(one->bytes, other->bytes) ?: strcmp(one->type, other->type);
}

static void count_types(struct stored_snapshot *result, const struct heap_map *map, const struct memory_source *source)
{
    AUTO_FREE uint32_t *merged = census_merge_types(map);
    AUTO_FREE struct type_row *sums = memory_allocate(map->types.count, sizeof *sums);

    result->row.blocks = 0;
    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];
        struct type_row *sum = &sums[merged[block->type]];

        if (block->is_free || block->origin == ORIGIN_GLOBAL)
            continue;
        result->row.blocks++;
        sum->count += !block->is_part;
        sum->bytes += census_block_bytes(map, source, block);
    }
    for (size_t type = 0; type < map->types.count; type++) {
        if (!sums[type].bytes)
            continue;
        struct type_row row = census_name_type(result, &map->types.items[type]);

        row.count = sums[type].count;
        row.bytes = sums[type].bytes;
        *VECTOR_ADD(&result->objects) = row;
    }
    VECTOR_SORT(&result->objects, census_compare_types);
}

/* The latest page that was looked up. Blocks come in the order of their addresses, so most lie in the same one. */
struct known_page {
    uint64_t start;
    bool is_resident;
};

static uint64_t resident_bytes(const struct memory_source *source, struct known_page *known, uint64_t start,
                               uint64_t end)
{
    uint64_t page = start & ~(source->page_size - 1);

    if (end > page + source->page_size)
        return memory_source_resident(source, start, end);
    if (page != known->start)
        *known = (struct known_page){page, memory_source_resident(source, page, page + source->page_size) != 0};
    return known->is_resident ? end - start : 0;
}

static uint64_t resident_in_blocks(const struct heap_map *map, const struct memory_source *source)
{
    struct known_page known = {0};
    uint64_t bytes = 0;

    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];
        uint64_t start = heap_block_address(block);

        if (!block->is_free && block->origin != ORIGIN_GLOBAL && block->origin != ORIGIN_GUESSED)
            bytes += resident_bytes(source, &known, start, start + heap_map_size(map, block));
    }
    return bytes;
}

/* Claims may overlap, and no byte is counted twice. */
static uint64_t resident_in_claims(const struct heap_map *map, const struct memory_source *source, uint64_t start,
                                   uint64_t end)
{
    const struct heap_claim *last = map->claims.items + map->claims.count;
    uint64_t bytes = 0;

    for (const struct heap_claim *claim = heap_map_seek_claim(map, start); claim && claim < last && claim->start < end;
         claim++) {
        uint64_t from = MAX(start, claim->start);
        uint64_t to = MIN(end, claim->end);

        if (from < to)
            bytes += memory_source_resident(source, from, to);
        start = MAX(start, to);
    }
    return bytes;
}

/* Stacks and modules' data are understood, and count as live. */
static void count_resident(struct snapshot_row *row, const struct heap_map *map, const struct memory_source *source)
{
    uint64_t claimed = 0;
    uint64_t outside_heaps = 0;

    VECTOR_EACH (region, &source->regions) {
        uint64_t in_claims = resident_in_claims(map, source, region->start, region->end);

        claimed += in_claims;
        if (region->kind == REGION_STACK || region->kind == REGION_MODULE)
            outside_heaps += memory_source_resident(source, region->start, region->end) - in_claims;
    }
    uint64_t in_use = resident_in_blocks(map, source);

    VECTOR_EACH (claim, &map->claims)
        if (claim->origin == ORIGIN_GLOBAL)
            in_use += memory_source_resident(source, claim->start, claim->end);
    row->understood_bytes = claimed + outside_heaps;
    row->anonymous_bytes = MAX(source->anonymous_bytes, row->understood_bytes);
    row->live_bytes = MIN(in_use, claimed) + outside_heaps;
    row->free_bytes = row->understood_bytes - row->live_bytes;
    row->earlier_live_bytes = row->live_bytes;
    row->earlier_free_bytes = row->free_bytes;
}

void census_take(struct stored_snapshot *result, const struct heap_map *map, const struct memory_source *source)
{
    count_types(result, map, source);
    count_resident(&result->row, map, source);
}
