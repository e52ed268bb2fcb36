#include "snapshot/holders/census.h"

void census_take(struct stored_snapshot *result UNUSED, const struct heap_map *map UNUSED,
                 const struct memory_source *source UNUSED)
{
}
