#include "snapshot/holders/holders.h"

uint32_t *holders_find(struct stored_snapshot *result UNUSED, struct object_graph *graph UNUSED,
                       struct paths *paths UNUSED, const struct heap_map *map UNUSED,
                       const struct memory_source *source UNUSED)
{
    return 0;
}
