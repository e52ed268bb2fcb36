#include "snapshot/native/globals.h"

void globals_find(struct heap_map *map UNUSED, struct memory_source *source UNUSED)
{
}
