#include "snapshot/native/other_allocators.h"

void other_allocators_find(struct heap_map *map UNUSED, struct memory_source *source UNUSED)
{
}
