#include "snapshot/heap_map.h"

#include "base/search.h"
#include "base/sort.h"

/* The index has a span for each 2 MiB of addresses that a block touches, and in it an entry for each KiB. */
enum { SPAN_BITS = 21, ENTRY_BITS = 10, SPAN_ENTRIES = 1 << (SPAN_BITS - ENTRY_BITS), MOST_SPANS_OF_BLOCK = 1 << 9 };

struct heap_span {
    uint32_t first;    /* the first block that ends above the span's start */
    uint32_t end;      /* the first that begins at or above its end */
    uint32_t *entries; /* like `first`, for each entry and for the span's end; NULL if the span has few blocks */
};

void heap_map_init(struct heap_map *map, size_t most_blocks)
{
    map->most_blocks = MIN(most_blocks, (size_t)HEAP_MAP_MOST_BLOCKS);
    map->sorted_blocks = 1;
    VECTOR_ADD(&map->blocks);
    VECTOR_ADD(&map->types);
}

static void drop_index(struct heap_map *map)
{
    VECTOR_EACH (span, &map->spans)
        free(span->entries);
    VECTOR_FREE(&map->spans);
    map_deinit(&map->span_numbers);
}

void heap_map_deinit(struct heap_map *map)
{
    drop_index(map);
    VECTOR_EACH (type, &map->types) {
        free(type->name);
        free(type->module);
    }
    VECTOR_FREE(&map->types);
    VECTOR_FREE(&map->blocks);
    VECTOR_FREE(&map->claims);
    VECTOR_FREE(&map->large_sizes);
    map_deinit(&map->large_numbers);
    *map = (struct heap_map){0};
}

void heap_map_add(struct heap_map *map, uint64_t address, uint64_t size, enum block_origin origin)
{
    uint64_t first_word = address / WORD;
    uint64_t words = MAX((address % WORD + size) / WORD, 1);

    if (!first_word || (first_word | words | (first_word + words)) >> BLOCK_ADDRESS_BITS)
        return;
    if (map->blocks.count > map->most_blocks) {
        map->is_full = true;
        return;
    }
    if (words >= BLOCK_MOST_WORDS)
        *VECTOR_FOR_KEY(&map->large_sizes, &map->large_numbers, first_word * WORD) = words * WORD;
    *VECTOR_ADD(&map->blocks) =
        (struct heap_block){.first_word = first_word, .words = MIN(words, BLOCK_MOST_WORDS), .origin = origin};
}

void heap_map_claim(struct heap_map *map, uint64_t start, uint64_t end, enum block_origin origin)
{
    struct heap_claim *last = map->claims.count > map->sorted_claims ? &map->claims.items[map->claims.count - 1] : NULL;

    if (last && last->end == start && last->origin == origin)
        last->end = MAX(start, end);
    else if (start < end)
        *VECTOR_ADD(&map->claims) = (struct heap_claim){start, end, origin};
}

static uint64_t end_of(const struct heap_map *map, const struct heap_block *block)
{
    return heap_block_address(block) + heap_map_size(map, block);
}

static size_t end_of_sorted_run(const struct heap_map *map, size_t start)
{
    const struct heap_block *blocks = map->blocks.items;
    size_t end = start + 1;

    while (end < map->blocks.count && blocks[end - 1].first_word <= blocks[end].first_word)
        end++;
    return end;
}

/* Merges two neighbouring runs from their ends, with a copy of the upper one. */
static void merge_runs(struct heap_block *blocks, size_t start, size_t middle, size_t end)
{
    size_t left = end - middle;
    AUTO_FREE struct heap_block *upper = memory_resize(NULL, left, sizeof *upper);

    memcpy(upper, blocks + middle, left * sizeof *upper);
    while (left) {
        if (middle > start && blocks[middle - 1].first_word > upper[left - 1].first_word)
            blocks[--end] = blocks[--middle];
        else
            blocks[--end] = upper[--left];
    }
}

/* Each finder adds a few long runs that are in order already, which qsort would not use. */
static void sort_blocks(struct heap_map *map)
{
    for (bool has_merged = true; has_merged;) {
        has_merged = false;
        for (size_t start = 1; start < map->blocks.count;) {
            size_t middle = end_of_sorted_run(map, start);

            if (middle == map->blocks.count)
                break;
            size_t end = end_of_sorted_run(map, middle);
            merge_runs(map->blocks.items, start, middle, end);
            has_merged = true;
            start = end;
        }
    }
}

static void drop_overlaps(struct heap_map *map)
{
    uint64_t end = 0;
    size_t kept = 1;

    for (const struct heap_block *block = map->blocks.items + 1; block < map->blocks.items + map->blocks.count;
         block++) {
        if (heap_block_address(block) < end)
            continue;
        end = end_of(map, block);
        map->blocks.items[kept++] = *block;
    }
    map->blocks.count = kept;
    map->sorted_blocks = kept;
    map->lowest = kept > 1 ? heap_block_address(&map->blocks.items[1]) : 0;
    map->extent = end - map->lowest;
}

static void sort_claims(struct heap_map *map)
{
    uint64_t end = 0;

    VECTOR_SORT_BY(&map->claims, start, SORT_ASCENDING);
    VECTOR_EACH (claim, &map->claims) {
        claim->start = MAX(claim->start, end);
        end = MAX(end, claim->end);
    }
    VECTOR_KEEP_IF(claim, &map->claims, claim->start < claim->end);
    map->sorted_claims = map->claims.count;
}

static void fill_entries(const struct heap_map *map, struct heap_span *span, uint64_t start)
{
    enum { FEW_BLOCKS = 256 };
    uint32_t block = span->first;

    if (span->end - span->first < FEW_BLOCKS)
        return;
    span->entries = memory_allocate(SPAN_ENTRIES + 1, sizeof *span->entries);
    for (uint64_t entry = 0; entry <= SPAN_ENTRIES; entry++) {
        while (block + 1 < span->end && end_of(map, &map->blocks.items[block]) <= start + (entry << ENTRY_BITS))
            block++;
        span->entries[entry] = block;
    }
}

/* A reservation of terabytes would need too many spans, so a block has them only for its first GiB. */
static void build_index(struct heap_map *map)
{
    uint64_t current = UINT64_MAX;

    drop_index(map);
    for (uint32_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];
        uint64_t first = heap_block_address(block) >> SPAN_BITS;
        uint64_t last = MIN((end_of(map, block) - 1) >> SPAN_BITS, first + MOST_SPANS_OF_BLOCK);

        for (uint64_t span = first; span <= last; span++) {
            if (span != current) {
                if (map->spans.count)
                    fill_entries(map, &map->spans.items[map->spans.count - 1], current << SPAN_BITS);
                VECTOR_FOR_KEY(&map->spans, &map->span_numbers, span)->first = number;
                current = span;
            }
            map->spans.items[map->spans.count - 1].end = number + 1;
        }
        if (last != (end_of(map, block) - 1) >> SPAN_BITS)
            map->has_huge_blocks = true;
    }
    if (map->spans.count)
        fill_entries(map, &map->spans.items[map->spans.count - 1], current << SPAN_BITS);
}

void heap_map_finish(struct heap_map *map)
{
    sort_claims(map);
    if (map->sorted_blocks == map->blocks.count)
        return;
    sort_blocks(map);
    drop_overlaps(map);
    build_index(map);
}

void heap_map_fold(const struct heap_map *map, struct heap_block *object, struct heap_block *part)
{
    if (!map->folds_parts || object->folded_words || part->is_folded || part->folded_words ||
        part->words >> BLOCK_FOLDED_BITS)
        return;
    object->folded_words = part->words;
    part->is_folded = true;
}

void heap_map_drop_folded(struct heap_map *map)
{
    VECTOR_KEEP_IF(block, &map->blocks, !block->is_folded);
    if (map->sorted_blocks == map->blocks.count)
        return;
    map->sorted_blocks = map->blocks.count;
    map->blocks.capacity = map->blocks.count;
    map->blocks.items = memory_resize(map->blocks.items, map->blocks.count, sizeof *map->blocks.items);
    build_index(map);
}

uint32_t heap_map_find(const struct heap_map *map, uint64_t address)
{
    uint32_t span_number = map_get(&map->span_numbers, address >> SPAN_BITS);
    const struct heap_block *blocks = map->blocks.items;
    size_t first = 1;
    size_t end = map->sorted_blocks;

    if (span_number) {
        const struct heap_span *span = &map->spans.items[span_number - 1];
        size_t entry = (address >> ENTRY_BITS) % SPAN_ENTRIES;

        first = span->entries ? span->entries[entry] : span->first;
        end = span->entries ? span->entries[entry + 1] + 1 : span->end;
        /* The last span of a huge block may have been begun by the block after it. */
        if (map->has_huge_blocks && first > 1)
            first--;
    } else if (!map->has_huge_blocks) {
        return 0;
    }
    size_t below = BINARY_SEARCH(index, end - first, blocks[first + index].first_word <= address / WORD);
    return below && address < end_of(map, &blocks[first + below - 1]) ? (uint32_t)(first + below - 1) : 0;
}

const struct heap_claim *heap_map_seek_claim(const struct heap_map *map, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, map->sorted_claims, map->claims.items[index].end <= address);

    return below < map->sorted_claims ? &map->claims.items[below] : NULL;
}

uint64_t heap_map_next_gap(const struct heap_map *map, uint64_t *start, uint64_t end)
{
    while (*start < end) {
        const struct heap_claim *claim = heap_map_seek_claim(map, *start);

        if (!claim || claim->start > *start)
            return claim ? MIN(claim->start, end) : end;
        *start = claim->end;
    }
    return *start;
}

uint32_t heap_map_add_type(struct heap_map *map, enum type_kind kind, const char *name, const char *module,
                           uint64_t address)
{
    if (map->types.count >> BLOCK_TYPE_BITS)
        return 0;
    *VECTOR_ADD(&map->types) = (struct block_type){kind, text_copy(name), text_copy(module), address};
    return (uint32_t)map->types.count - 1;
}
