#include "analysis/window.h"

/* Peaks are kept as the daemon keeps them: see struct counter_set. */
struct counter {
    uint64_t held_blocks; /* live now, whenever they were allocated */
    uint64_t held_bytes;
    uint64_t peak_blocks;
    uint64_t peak_bytes;
    uint64_t peak_epoch;
    uint64_t allocs;
    uint64_t bytes;
    uint64_t short_lived;
    uint64_t live_blocks;
    uint64_t live_bytes;
};

struct heap_level {
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t peak_epoch;
    int64_t peak_ms;
};

struct replay {
    int64_t from_ms;
    int64_t to_ms;
    bool entered;
    const struct counter_set_key *keys; /* by counter set, like the next */
    struct counter *counters;
    struct heap_level *heaps;
    size_t heap_count;
};

static void note_peak(struct heap_level *heap, int64_t ms)
{
    heap->peak_bytes = heap->bytes;
    heap->peak_epoch++;
    heap->peak_ms = ms;
}

/* What is live as the window opens is its first peak. */
static void enter_window(struct replay *replay)
{
    for (size_t index = 0; index < replay->heap_count; index++)
        note_peak(&replay->heaps[index], replay->from_ms);
    replay->entered = true;
}

static void save_peak_share(const struct heap_level *heap, struct counter *counter)
{
    if (counter->peak_epoch == heap->peak_epoch)
        return;
    counter->peak_epoch = heap->peak_epoch;
    counter->peak_blocks = counter->held_blocks;
    counter->peak_bytes = counter->held_bytes;
}

static void apply(struct replay *replay, const struct heap_change *change)
{
    struct counter *counter = &replay->counters[change->counter_set];
    struct heap_level *heap = &replay->heaps[replay->keys[change->counter_set].heap];
    uint64_t blocks = (uint64_t)change->blocks;
    uint64_t bytes = (uint64_t)change->bytes;

    save_peak_share(heap, counter);
    counter->held_blocks += blocks;
    counter->held_bytes += bytes;
    heap->bytes += bytes;
    if (change->allocated_ms < replay->from_ms)
        return;
    counter->live_blocks += blocks;
    counter->live_bytes += bytes;
    if (change->blocks <= 0) {
        counter->short_lived -= change->ms - SHORT_LIVED_MS < change->allocated_ms ? blocks : 0;
        return;
    }
    counter->allocs += blocks;
    counter->bytes += bytes;
    if (heap->bytes > heap->peak_bytes)
        note_peak(heap, change->ms);
}

static void apply_run(const struct heap_change *changes, size_t count, void *context)
{
    struct replay *replay = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        if (!replay->entered && change->ms >= replay->from_ms)
            enter_window(replay);
        if (change->allocated_ms < replay->to_ms)
            apply(replay, change);
    }
}

bool window_visit_counter_sets(struct analysis *analysis, const struct process *process, int64_t *peak_ms,
                               counter_set_visitor *visit, void *context, struct error *error)
{
    const struct filter *filter = &analysis->filter;
    const struct counter_set_keys *keys =
        heap_changes_find_keys(&analysis->changes, analysis->recording, process, error);

    if (!keys)
        return false;
    size_t count = keys->count;
    AUTO_FREE struct counter *counters = memory_allocate(count, sizeof *counters);
    AUTO_FREE struct heap_level *heaps = memory_allocate(process->heaps.count, sizeof *heaps);
    struct replay replay = {filter->from_ms, filter->to_ms, false, keys->items, counters, heaps, process->heaps.count};

    if (!heap_changes_visit(&analysis->changes, analysis->recording, process,
                            filter->stops_at_end ? filter->to_ms : INT64_MAX, apply_run, &replay, error))
        return false;
    if (!replay.entered)
        enter_window(&replay);
    for (size_t index = 0; index < replay.heap_count; index++)
        peak_ms[index] = heaps[index].peak_ms;
    for (size_t index = 0; index < count; index++) {
        struct counter counter = counters[index];

        save_peak_share(&heaps[replay.keys[index].heap], &counter);
        visit(&(struct counter_set){.key = replay.keys[index],
                                    .allocs = counter.allocs,
                                    .bytes = counter.bytes,
                                    .short_lived = counter.short_lived,
                                    .live_blocks = counter.live_blocks,
                                    .live_bytes = counter.live_bytes,
                                    .peak_blocks = counter.peak_blocks,
                                    .peak_bytes = counter.peak_bytes},
              context);
    }
    return true;
}
