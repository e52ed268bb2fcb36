/* Finds the type at an address. A type is read once, when it is first met. */
#pragma once

#include "snapshot/python/python_heap.h"

/* Returns NULL unless there is a type at the address. The result lasts until python_heap_deinit. */
struct python_type *python_type_at(struct python_heap *python, uint64_t address);
/* The type of any object, a static one too. Returns NULL if there is no object at the address. */
const struct python_type *python_type_of(struct python_heap *python, uint64_t object);

/* Like python_type_at, but reads nothing: it returns only a type that has been met before. */
static inline struct python_type *python_type_known(const struct python_heap *python, uint64_t address)
{
    uint32_t number = map_get(&python->type_numbers, address);

    return number ? python->types.items[number - 1] : NULL;
}

/* The type of the object in a block, or of the one that it is a part of. Returns NULL for any other block. */
static inline const struct python_type *python_type_of_block(const struct python_heap *python,
                                                             const struct heap_block *block)
{
    return block->type < python->block_types.count ? python->block_types.items[block->type] : NULL;
}
