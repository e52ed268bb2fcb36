#include "snapshot/native/native_types.h"

void native_types_identify(struct heap_map *map UNUSED, struct memory_source *source UNUSED)
{
}
