#include "snapshot/snapshot.h"

#include "snapshot/holders/census.h"
#include "snapshot/native/glibc_chunks.h"
#include "snapshot/native/globals.h"
#include "snapshot/native/guessed_blocks.h"
#include "snapshot/native/native_types.h"
#include "snapshot/native/other_allocators.h"
#include "snapshot/python/frames.h"

static void find_blocks(struct heap_map *map, struct python_heap *python, struct memory_source *source)
{
    python_heap_find_pools(python);
    heap_map_finish(map);
    glibc_chunks_find(map, source);
    heap_map_finish(map);
    python_frames_claim(python);
    heap_map_finish(map);
    other_allocators_find(map, source);
    globals_find(map, source);
    heap_map_finish(map);
    guessed_blocks_find(map, source);
    heap_map_finish(map);
    python_heap_identify(python);
    native_types_identify(map, source);
}

bool snapshot_take(struct snapshot *snapshot, struct memory_source *source, uint64_t memory_budget UNUSED,
                   struct error *error UNUSED)
{
    CLEANUP(python_heap_deinit) struct python_heap python = {0};

    heap_map_init(&snapshot->map, HEAP_MAP_MOST_BLOCKS);
    python_heap_init(&python, source, &snapshot->map);
    find_blocks(&snapshot->map, &python, source);
    census_take(&snapshot->result, &snapshot->map, source);
    return true;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    stored_snapshot_deinit(&snapshot->result);
    heap_map_deinit(&snapshot->map);
    free(snapshot->holder_of_block);
    snapshot->holder_of_block = NULL;
}
