#include "snapshot/python/python_heap.h"

void python_heap_init(struct python_heap *python UNUSED, struct memory_source *source UNUSED,
                      struct heap_map *map UNUSED)
{
    *python = (struct python_heap){.source = source, .map = map};
}

void python_heap_deinit(struct python_heap *python UNUSED)
{
}

void python_heap_find_pools(struct python_heap *python UNUSED)
{
}

void python_heap_identify(struct python_heap *python UNUSED)
{
}
