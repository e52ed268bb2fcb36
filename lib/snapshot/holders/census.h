/* Counts the blocks of a snapshot by type. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"
#include "store/tables/stored_snapshot.h"

/* The bytes of a guessed block that are resident: anonymous pages, or any pages of a shared mapping. */
uint64_t census_guessed_bytes(const struct memory_source *source, uint64_t start, uint64_t size);

/* What a block adds to a size. A global costs nothing, and a guessed block only what is resident. */
static inline uint64_t census_block_bytes(const struct heap_map *map, const struct memory_source *source,
                                          const struct heap_block *block)
{
    uint64_t size = heap_map_size(map, block);

    if (block->origin == ORIGIN_GUESSED)
        return census_guessed_bytes(source, heap_block_address(block), size);
    return block->origin == ORIGIN_GLOBAL || block->is_free || block->is_folded
               ? 0
               : size + (uint64_t)block->folded_words * WORD;
}

/* Returns, for each type, the first that has the same name and module. The caller frees that. */
uint32_t *census_merge_types(const struct heap_map *map);
/* A row that has a type's names, kept in `result`, and no blocks yet. */
struct type_row census_name_type(struct stored_snapshot *result, const struct block_type *type);
/* Orders rows of types by bytes, the largest first, and then by name. */
int census_compare_types(const void *left, const void *right);

/* Adds the rows of `objects`, and sets the counts of blocks and bytes in the snapshot's own row. */
void census_take(struct stored_snapshot *result, const struct heap_map *map, const struct memory_source *source);
