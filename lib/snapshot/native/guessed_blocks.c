#include "snapshot/native/guessed_blocks.h"

void guessed_blocks_find(struct heap_map *map UNUSED, struct memory_source *source UNUSED)
{
}
