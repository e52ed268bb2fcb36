#include "analysis/heap_changes.h"

#include <sys/param.h>

#include "analysis/replayed.h"
#include "store/events/event_reader.h"

enum { RUN_LENGTH = 1024 };

struct cached_process {
    bool has_keys;
    bool has_changes;
    struct counter_set_keys keys;
    VECTOR(struct heap_change) changes;
};

static void forget_all(struct heap_change_cache *store)
{
    VECTOR_EACH (kept, &store->processes) {
        VECTOR_FREE(&kept->keys);
        VECTOR_FREE(&kept->changes);
        *kept = (struct cached_process){0};
    }
    store->kept_count = 0;
}

void heap_change_cache_deinit(struct heap_change_cache *store)
{
    forget_all(store);
    VECTOR_FREE(&store->processes);
}

const struct counter_set_keys *heap_changes_find_keys(struct heap_change_cache *store, struct recording *recording,
                                                      const struct process *process, struct error *error)
{
    while (store->processes.count < process->row.id)
        VECTOR_ADD(&store->processes);
    struct cached_process *kept = &store->processes.items[process->row.id - 1];
    if (kept->has_keys)
        return &kept->keys;
    size_t count = MIN(process->row.events, MAX_CACHED_CHANGES);
    if (!store->is_enabled || store->kept_count + count > MAX_CACHED_CHANGES)
        forget_all(store);
    store->kept_count += count;
    kept->has_keys = recording_load_counter_set_keys(recording, process, &kept->keys, error);
    return kept->has_keys ? &kept->keys : NULL;
}

/* Returns false for the release of a block that is not known. */
static bool resolve(struct replayed *live, const struct event *event, struct heap_change *change)
{
    int32_t blocks = (int32_t)MIN(event->weight, INT32_MAX);

    if (event->kind == EVENT_ALLOCATE) {
        *replayed_add(live, event->block) = (struct replayed_block){event->size, event->ms, event->counter_set};
        *change = (struct heap_change){event->ms, event->ms, (int64_t)event->size, blocks, event->counter_set};
        return true;
    }
    struct replayed_block *block = replayed_find(live, event->block);
    if (!block)
        return false;
    bool is_trim = event->kind == EVENT_TRIM;
    uint64_t released = is_trim ? event->size : block->size;
    *change = (struct heap_change){event->ms, block->allocated_ms, (int64_t)-released, is_trim ? 0 : -blocks,
                                   block->counter_set};
    block->size -= released;
    if (!is_trim)
        replayed_remove(live, event->block, block);
    return true;
}

static bool read_changes(struct recording *recording, const struct process *process, size_t counter_sets,
                         int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error)
{
    CLEANUP(cleanup_event_reader) struct event_reader *events = event_reader_create(recording, process, 0, 0, error);
    CLEANUP(replayed_deinit) struct replayed live = {0};
    enum read_result result = READ_FAILED;
    struct heap_change run[RUN_LENGTH];
    size_t count = 0;
    struct event event;

    for (int64_t ms = 0;
         events && (result = event_reader_next(events, &event, error)) == READ_ITEM && event.ms < end_ms;
         ms = event.ms) {
        if (event.ms < ms || (event.kind == EVENT_ALLOCATE && event.counter_set >= counter_sets))
            return recording_report_damage(recording, error);
        count += resolve(&live, &event, &run[count]);
        if (count == RUN_LENGTH) {
            visit(run, count, context);
            count = 0;
        }
    }
    visit(run, count, context);
    return result != READ_FAILED;
}

static void keep_run(const struct heap_change *changes, size_t count, void *context)
{
    struct cached_process *kept = context;

    VECTOR_RESERVE(&kept->changes, kept->changes.count + count + 1);
    memcpy(kept->changes.items + kept->changes.count, changes, count * sizeof *changes);
    kept->changes.count += count;
}

static size_t count_before(const struct cached_process *kept, int64_t end_ms)
{
    size_t low = 0;

    for (size_t high = kept->changes.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (kept->changes.items[middle].ms < end_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool heap_changes_visit(struct heap_change_cache *store, struct recording *recording, const struct process *process,
                        int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error)
{
    const struct counter_set_keys *keys = heap_changes_find_keys(store, recording, process, error);

    if (!keys)
        return false;
    if (!store->is_enabled || process->row.events > MAX_CACHED_CHANGES)
        return read_changes(recording, process, keys->count, end_ms, visit, context, error);
    struct cached_process *kept = &store->processes.items[process->row.id - 1];
    if (!kept->has_changes) {
        kept->changes.count = 0;
        VECTOR_RESERVE(&kept->changes, process->row.events + 1);
        if (!read_changes(recording, process, keys->count, INT64_MAX, keep_run, kept, error))
            return false;
        kept->has_changes = true;
    }
    visit(kept->changes.items, count_before(kept, end_ms), context);
    return true;
}
