#include "snapshot/python/pybind_registry.h"

#include "snapshot/python/types.h"

enum { NODE_WORDS = 3, MOST_NODE_WORDS = 5, WRAPPED_VALUE = 16 };

static bool has_wrappers(const struct python_heap *python)
{
    VECTOR_EACH (type, &python->types)
        if ((*type)->kind == PYTHON_PYBIND && (*type)->block_type)
            return true;
    return false;
}

/* A wrapper begins with the pointer to its C++ object, or to an array that does if it has several C++ bases. */
static bool wraps(struct python_heap *python, uint64_t wrapper, uint64_t value)
{
    const struct heap_block *block = &python->map->blocks.items[heap_map_find(python->map, wrapper)];

    if (!block->is_object || heap_block_object(block) != wrapper ||
        python_type_of_block(python, block)->kind != PYTHON_PYBIND)
        return false;
    uint64_t first = memory_source_word(python->source, wrapper + python->layout->header_extra + WRAPPED_VALUE);
    return first == value || memory_source_word(python->source, first) == value;
}

void pybind_registry_weaken(struct python_heap *python)
{
    if (!has_wrappers(python))
        return;
    VECTOR_EACH (block, &python->map->blocks) {
        struct {
            uint64_t next, value, wrapper;
        } node;

        if (block->type || block->is_free || block->words < NODE_WORDS || block->words > MOST_NODE_WORDS)
            continue;
        memory_source_read(python->source, heap_block_address(block), &node, sizeof node);
        if (node.value && heap_map_may_hold(python->map, node.wrapper) && wraps(python, node.wrapper, node.value))
            block->is_data = true;
    }
}
