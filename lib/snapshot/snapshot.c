#include "snapshot/snapshot.h"

#include "base/clock.h"
#include "snapshot/graph/graph_builder.h"
#include "snapshot/holders/census.h"
#include "snapshot/holders/holders.h"
#include "snapshot/native/glibc_chunks.h"
#include "snapshot/native/globals.h"
#include "snapshot/native/guessed_blocks.h"
#include "snapshot/native/native_types.h"
#include "snapshot/native/other_allocators.h"
#include "snapshot/notes.h"
#include "snapshot/source/page_copy.h"

/* What the reader takes at its peak: while it finds and sorts the blocks, and while it works out the holders. */
enum {
    MAP_BYTES_PER_BLOCK = 24,
    GRAPH_BYTES_PER_BLOCK = 40,
    GRAPH_BYTES_PER_EDGE = 8,
    FIXED_BYTES = 1 << 20,
    BYTES_PER_TYPE = 400,
    BYTES_PER_LOCAL = 200,
};

/* The cache and the hashes of the pages may each take this part of the budget. */
enum { CACHE_PART = 8, HASHES_PART = 4 };
/* A small process needs only a small cache. */
enum { CACHE_PART_OF_PROCESS = 32 };
/* If Python's objects fill the map, it grows by this part. They come in order, so they took no room for sorting. */
enum { NATIVE_PART = 4 };

/* One snapshot while it is being taken. */
struct taking {
    struct snapshot *snapshot;
    struct memory_source *source;
    struct python_heap python;
    struct page_hashes before;
    uint64_t room; /* what is left of the memory budget */
    bool lacks_hashes;
    bool was_held;
};

static void taking_deinit(struct taking *taking)
{
    page_hashes_deinit(&taking->before);
    python_heap_deinit(&taking->python);
}

/* Fails, and takes nothing, if the budget has no room for so much. */
static bool spend(struct taking *taking, uint64_t bytes)
{
    if (bytes > taking->room)
        return false;
    taking->room -= bytes;
    return true;
}

struct frame_capture {
    struct python_frames *frames;
    struct python_heap *python;
};

static void find_blocks(struct heap_map *map, struct python_heap *python, struct memory_source *source)
{
    python_heap_find_pools(python);
    heap_map_finish(map);
    /* Python's small objects must not crowd out the native blocks, which are few and may be most of the memory. */
    if (map->is_full)
        map->most_blocks = MIN(map->most_blocks + map->most_blocks / NATIVE_PART, (size_t)HEAP_MAP_MOST_BLOCKS);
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

static void capture_frames(void *context, int64_t deadline_ns)
{
    struct frame_capture *capture = context;

    python_frames_capture(capture->frames, capture->python, deadline_ns);
}

static void hash_pages(struct taking *taking)
{
    struct memory_source *source = taking->source;
    uint64_t bytes = page_copy_estimate(source) / HASHED_PAGE_BYTES * sizeof(struct page_hash);

    taking->lacks_hashes = bytes > taking->room / HASHES_PART;
    if (taking->lacks_hashes)
        return;
    spend(taking, bytes);
    page_hashes_take(&taking->before, source);
    memory_source_refresh(source);
}

/* Finds none if the graph does not fit in the budget. */
static void find_holders(struct taking *taking)
{
    CLEANUP(python_frames_deinit) struct python_frames frames = {0};
    CLEANUP(object_graph_deinit) struct object_graph graph = {0};
    struct python_heap *python = &taking->python;
    struct snapshot *snapshot = taking->snapshot;
    struct heap_map *map = &snapshot->map;

    if (map->is_full || !spend(taking, (uint64_t)map->blocks.count * GRAPH_BYTES_PER_BLOCK +
                                           (uint64_t)map->types.count * BYTES_PER_TYPE))
        return;
    taking->was_held = memory_source_hold(taking->source, capture_frames, &(struct frame_capture){&frames, python});
    if (frames.is_incomplete)
        python_frames_capture(&frames, python, INT64_MAX);
    if (!spend(taking, (uint64_t)frames.locals.count * BYTES_PER_LOCAL) ||
        !graph_build(&graph, python, &frames, &taking->before, MIN(taking->room / GRAPH_BYTES_PER_EDGE, SIZE_MAX)))
        return;

    CLEANUP(paths_deinit) struct paths paths = {0};
    paths_init(&paths, python, &frames, &graph);
    snapshot->holder_of_block = holders_find(&snapshot->result, &graph, &paths, map, taking->source);
}

bool snapshot_take(struct snapshot *snapshot, struct memory_source *source, uint64_t memory_budget, struct error *error)
{
    CLEANUP(taking_deinit) struct taking taking = {snapshot, source, .room = memory_budget};
    uint64_t cache_bytes = MIN(memory_budget / CACHE_PART, source->anonymous_bytes / CACHE_PART_OF_PROCESS);
    struct snapshot_row *row = &snapshot->result.row;
    int64_t start_ms = clock_ms(CLOCK_MONOTONIC);

    spend(&taking, FIXED_BYTES + memory_source_limit_cache(source, cache_bytes));
    if (!source->is_still && !source->is_copy)
        hash_pages(&taking);
    heap_map_init(&snapshot->map, MIN(taking.room / MAP_BYTES_PER_BLOCK, SIZE_MAX));
    snapshot->map.folds_parts = !snapshot->keeps_all_blocks;
    python_heap_init(&taking.python, source, &snapshot->map);
    find_blocks(&snapshot->map, &taking.python, source);
    census_take(&snapshot->result, &snapshot->map, source);
    if (snapshot->map.is_full) {
        /* What looks like free space may be blocks that were left out. */
        row->understood_bytes = row->live_bytes;
        row->free_bytes = 0;
        row->earlier_free_bytes = 0;
    }
    heap_map_drop_folded(&snapshot->map);
    find_holders(&taking);
    if (memory_source_has_failed(source))
        return error_set(
            error, "it ended, or began another program, while its memory was being read; try again while it runs");
    notes_add(&snapshot->result, &(struct shortfalls){&taking.python, memory_budget, snapshot->holder_of_block != NULL,
                                                      taking.lacks_hashes, taking.was_held});
    row->is_tearing_down = taking.python.is_finalizing;
    row->was_still = source->is_still;
    row->held_ms = source->held_ms;
    row->took_ms = clock_ms(CLOCK_MONOTONIC) - start_ms;
    return true;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    stored_snapshot_deinit(&snapshot->result);
    heap_map_deinit(&snapshot->map);
    free(snapshot->holder_of_block);
    snapshot->holder_of_block = NULL;
}
