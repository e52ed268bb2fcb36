#include "snapshot/snapshot.h"

#include "base/clock.h"
#include "base/units.h"
#include "snapshot/graph/build_graph.h"
#include "snapshot/holders/census.h"
#include "snapshot/holders/holders.h"
#include "snapshot/native/glibc_chunks.h"
#include "snapshot/native/globals.h"
#include "snapshot/native/guessed_blocks.h"
#include "snapshot/native/native_types.h"
#include "snapshot/native/other_allocators.h"

/* What the reader takes at its peak: while it finds and sorts the blocks, and while it works out the holders. */
enum { MAP_BYTES_PER_BLOCK = 24, GRAPH_BYTES_PER_BLOCK = 40, GRAPH_BYTES_PER_EDGE = 8 };

struct frame_capture {
    struct python_frames *frames;
    struct python_heap *python;
};

PRINTF_LIKE(2) static void add_note(struct stored_snapshot *result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *note = text_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *notes = result->row.notes ? text_format("%s\n%s", result->row.notes, note) : text_copy(note);
    result->row.notes = stored_snapshot_keep(result, notes);
}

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

static void capture_frames(void *context, int64_t deadline_ns)
{
    struct frame_capture *capture = context;

    python_frames_capture(capture->frames, capture->python, deadline_ns);
}

/* Finds none if the graph does not fit in the budget. */
static void find_holders(struct snapshot *snapshot, struct python_heap *python, const struct page_hashes *before,
                         uint64_t memory_budget)
{
    CLEANUP(python_frames_deinit) struct python_frames frames = {0};
    CLEANUP(object_graph_deinit) struct object_graph graph = {0};
    uint64_t node_bytes = (uint64_t)snapshot->map.blocks.count * GRAPH_BYTES_PER_BLOCK;

    if (snapshot->map.is_full || node_bytes > memory_budget)
        return;
    bool was_held = memory_source_hold(python->source, capture_frames, &(struct frame_capture){&frames, python});
    if (!was_held && !python->source->is_copy)
        add_note(&snapshot->result, "The process could not be paused, so no block is called lost.");
    if (frames.is_incomplete)
        python_frames_capture(&frames, python, INT64_MAX);
    if (!build_graph(&graph, python, &frames, before,
                     MIN((memory_budget - node_bytes) / GRAPH_BYTES_PER_EDGE, SIZE_MAX)))
        return;

    CLEANUP(paths_deinit) struct paths paths = {0};
    paths_init(&paths, python, &frames, &graph);
    snapshot->holder_of_block = holders_find(&snapshot->result, &graph, &paths, &snapshot->map, python->source);
}

static void note_what_was_missed(struct snapshot *snapshot, const struct python_heap *python, uint64_t memory_budget)
{
    struct stored_snapshot *result = &snapshot->result;

    if (snapshot->map.is_full)
        add_note(result, "Only the first %zu blocks were counted.", snapshot->map.blocks.count - 1);
    if (!snapshot->holder_of_block)
        add_note(result,
                 "Finding the holders would take more than the %s of memory that memtrack had room for. Take the "
                 "snapshot from outside the job's memory limit, or from a core file on a larger machine.",
                 size_format(memory_budget).text);
    if (python_heap_is_unreadable(python))
        add_note(
            result,
            "Its version or build of Python is not known to memtrack, so Python's objects have no types or names.");
    if (python->source->missing_file)
        add_note(result, "%s is gone or has changed, so some types and globals have no names.",
                 python->source->missing_file);
    if (python->source->unread_bytes)
        add_note(result, "%s is swapped out or missing and was not read, so no block is called lost.",
                 size_format(python->source->unread_bytes).text);
}

bool snapshot_take(struct snapshot *snapshot, struct memory_source *source, uint64_t memory_budget, struct error *error)
{
    CLEANUP(python_heap_deinit) struct python_heap python = {0};
    CLEANUP(page_hashes_deinit) struct page_hashes before = {0};
    struct snapshot_row *row = &snapshot->result.row;
    int64_t start_ms = clock_ms(CLOCK_MONOTONIC);

    if (!source->is_still && !source->is_copy) {
        page_hashes_take(&before, source);
        memory_source_refresh(source);
    }
    memory_budget -= MIN(memory_budget, before.pages.count * sizeof *before.pages.items);
    heap_map_init(&snapshot->map, MIN(memory_budget / MAP_BYTES_PER_BLOCK, SIZE_MAX));
    snapshot->map.folds_parts = !snapshot->keeps_all_blocks;
    python_heap_init(&python, source, &snapshot->map);
    find_blocks(&snapshot->map, &python, source);
    census_take(&snapshot->result, &snapshot->map, source);
    if (snapshot->map.is_full) {
        /* What looks like free space may be blocks that were left out. */
        row->understood_bytes = row->live_bytes;
        row->free_bytes = 0;
        row->earlier_free_bytes = 0;
    }
    heap_map_drop_folded(&snapshot->map);
    find_holders(snapshot, &python, &before, memory_budget);
    if (memory_source_has_failed(source))
        return error_set(error, "process %d ended, or began another program, while its memory was being read",
                         source->pid);
    note_what_was_missed(snapshot, &python, memory_budget);
    row->is_tearing_down = python.is_finalizing;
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
