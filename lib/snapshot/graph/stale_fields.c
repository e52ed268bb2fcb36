#include "snapshot/graph/stale_fields.h"

enum {
    SAMPLES_OF_CLASS = 4096,
    /* A real field may dangle now and then, since the process has gone on since its blocks were found. */
    MOST_PLAUSIBLE_PER_DANGLING = 16,
};

static void count_word(struct stale_fields *fields, const struct heap_map *map, uint32_t own, uint32_t index,
                       uint64_t word)
{
    const struct heap_claim *claim = heap_map_may_hold(map, word) ? heap_map_seek_claim(map, word) : NULL;

    if (!claim || claim->start > word)
        return;
    uint32_t number = heap_map_find(map, word);
    if (number == own)
        return;
    const struct heap_block *block = &map->blocks.items[number];
    uint64_t key = map_key_of_pair(map->blocks.items[own].type, index);
    struct field_counts *counts = VECTOR_FOR_KEY(&fields->counts, &fields->numbers, key);

    if (number && !block->is_free && word - heap_block_object(block) <= BLOCK_HEADER_BYTES)
        counts->plausible++;
    else
        counts->dangling++;
}

void stale_fields_find(struct stale_fields *fields, const struct heap_map *map, struct memory_source *source)
{
    AUTO_FREE uint32_t *samples = memory_allocate(map->types.count, sizeof *samples);

    for (uint32_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];
        uint64_t words[SMALL_BLOCK_WORDS];

        if (map->types.items[block->type].kind != TYPE_CLASS || block->words > SMALL_BLOCK_WORDS ||
            samples[block->type] == SAMPLES_OF_CLASS)
            continue;
        samples[block->type]++;
        memory_source_read(source, heap_block_address(block), words, (size_t)block->words * WORD);
        for (uint32_t index = 1; index < block->words; index++)
            count_word(fields, map, number, index, words[index]);
    }
}

void stale_fields_deinit(struct stale_fields *fields)
{
    map_deinit(&fields->numbers);
    VECTOR_FREE(&fields->counts);
}

bool stale_fields_has(const struct stale_fields *fields, uint32_t type, uint32_t word)
{
    uint32_t number = map_get(&fields->numbers, map_key_of_pair(type, word));
    const struct field_counts *counts = number ? &fields->counts.items[number - 1] : NULL;

    return counts && counts->plausible < counts->dangling * MOST_PLAUSIBLE_PER_DANGLING;
}
