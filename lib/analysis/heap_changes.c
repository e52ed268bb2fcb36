#include "analysis/heap_changes.h"

#include "base/search.h"
#include "store/events/block_table.h"
#include "store/events/event_reader.h"

enum { RUN_LENGTH = 1024 };

struct live_block {
    uint64_t size;
    int64_t allocated_ms;
    uint32_t counter_set;
};

struct cached_process {
    bool has_keys;
    bool has_changes;
    struct counter_set_keys keys;
    VECTOR(struct heap_change) changes;
};

static void forget_all(struct heap_change_cache *cache)
{
    VECTOR_EACH (cached, &cache->processes) {
        VECTOR_FREE(&cached->keys);
        VECTOR_FREE(&cached->changes);
        *cached = (struct cached_process){0};
    }
    cache->cached_count = 0;
}

void heap_change_cache_deinit(struct heap_change_cache *cache)
{
    forget_all(cache);
    VECTOR_FREE(&cache->processes);
}

const struct counter_set_keys *heap_changes_find_keys(struct heap_change_cache *cache, struct recording *recording,
                                                      const struct process *process, struct error *error)
{
    struct cached_process *cached = VECTOR_AT(&cache->processes, process->row.id - 1);

    if (cached->has_keys)
        return &cached->keys;
    size_t count = MIN(process->row.events, MAX_CACHED_CHANGES);
    if (!cache->is_enabled || cache->cached_count + count > MAX_CACHED_CHANGES)
        forget_all(cache);
    cache->cached_count += count;
    cached->has_keys = recording_load_counter_set_keys(recording, process, &cached->keys, error);
    return cached->has_keys ? &cached->keys : NULL;
}

/* Returns false for the release of a block that is not known. */
static bool resolve(struct block_table *live, const struct event *event, struct heap_change *change)
{
    int32_t blocks = (int32_t)MIN(event->weight, INT32_MAX);

    if (event->kind == EVENT_ALLOCATE) {
        *(struct live_block *)block_table_add(live, event->block) =
            (struct live_block){event->size, event->ms, event->counter_set};
        *change = (struct heap_change){event->ms, event->ms, (int64_t)event->size, blocks, event->counter_set};
        return true;
    }
    bool is_trim = event->kind == EVENT_TRIM;
    struct live_block *block = is_trim ? block_table_find(live, event->block) : block_table_remove(live, event->block);
    if (!block)
        return false;
    uint64_t released = is_trim ? event->size : block->size;
    *change = (struct heap_change){event->ms, block->allocated_ms, (int64_t)-released, is_trim ? 0 : -blocks,
                                   block->counter_set};
    block->size -= released;
    return true;
}

static bool read_changes(struct recording *recording, const struct process *process, size_t counter_sets,
                         int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error)
{
    CLEANUP(cleanup_event_reader) struct event_reader *events = event_reader_create(recording, process, 0, error);
    CLEANUP(block_table_deinit) struct block_table live = block_table_make(sizeof(struct live_block));
    struct heap_change run[RUN_LENGTH];
    size_t count = 0;
    int64_t previous_ms = 0;
    struct event event;

    if (!events)
        return false;
    enum read_result result = event_reader_next(events, &event, error);
    for (; result == READ_ITEM && event.ms < end_ms; result = event_reader_next(events, &event, error)) {
        if (event.ms < previous_ms || (event.kind == EVENT_ALLOCATE && event.counter_set >= counter_sets))
            return recording_report_damage(recording, error);
        previous_ms = event.ms;
        if (resolve(&live, &event, &run[count]))
            count++;
        if (count == RUN_LENGTH) {
            visit(run, count, context);
            count = 0;
        }
    }
    visit(run, count, context);
    return result != READ_FAILED;
}

static void cache_run(const struct heap_change *changes, size_t count, void *context)
{
    struct cached_process *cached = context;

    VECTOR_RESERVE(&cached->changes, cached->changes.count + count + 1);
    memcpy(cached->changes.items + cached->changes.count, changes, count * sizeof *changes);
    cached->changes.count += count;
}

bool heap_changes_visit(struct heap_change_cache *cache, struct recording *recording, const struct process *process,
                        int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error)
{
    const struct counter_set_keys *keys = heap_changes_find_keys(cache, recording, process, error);

    if (!keys)
        return false;
    if (!cache->is_enabled || process->row.events > MAX_CACHED_CHANGES)
        return read_changes(recording, process, keys->count, end_ms, visit, context, error);
    struct cached_process *cached = &cache->processes.items[process->row.id - 1];
    if (!cached->has_changes) {
        cached->changes.count = 0;
        VECTOR_RESERVE(&cached->changes, process->row.events + 1);
        if (!read_changes(recording, process, keys->count, INT64_MAX, cache_run, cached, error))
            return false;
        cached->has_changes = true;
    }
    const struct heap_change *changes = cached->changes.items;
    visit(changes, BINARY_SEARCH(index, cached->changes.count, changes[index].ms < end_ms), context);
    return true;
}
