#include "snapshot/native/glibc_chunks.h"

void glibc_chunks_find(struct heap_map *map UNUSED, struct memory_source *source UNUSED)
{
}
