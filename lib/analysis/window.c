#include "analysis/window.h"

/* The figures of one counter set. */
struct counted {
    struct peak_share held; /* this includes the blocks from before the window, and the others do not */
    struct amount allocated;
    struct amount live;
    uint64_t short_lived;
};

struct heap_peak {
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t peak_epoch;
    int64_t peak_ms;
};

struct window {
    int64_t from_ms;
    int64_t to_ms;
    bool entered;
    const struct counter_set_key *keys; /* `keys` and `counters` are indexed by the number of a counter set */
    struct counted *counters;
    struct heap_peak *heaps;
    size_t heap_count;
};

static void note_peak(struct heap_peak *heap, int64_t ms)
{
    heap->peak_bytes = heap->bytes;
    heap->peak_epoch++;
    heap->peak_ms = ms;
}

/* What is live as the window opens is its first peak. */
static void enter_window(struct window *window)
{
    for (size_t index = 0; index < window->heap_count; index++)
        note_peak(&window->heaps[index], window->from_ms);
    window->entered = true;
}

static void apply(struct window *window, const struct heap_change *change)
{
    struct counted *counted = &window->counters[change->counter_set];
    struct heap_peak *heap = &window->heaps[window->keys[change->counter_set].heap];
    uint64_t blocks = (uint64_t)change->blocks;
    uint64_t bytes = (uint64_t)change->bytes;

    peak_share_save(&counted->held, heap->peak_epoch);
    amount_add(&counted->held.now, blocks, bytes);
    heap->bytes += bytes;
    if (change->allocated_ms < window->from_ms)
        return;
    amount_add(&counted->live, blocks, bytes);
    if (change->blocks <= 0) {
        /* `blocks` is negative for a free. */
        counted->short_lived -= change->ms - SHORT_LIVED_MS < change->allocated_ms ? blocks : 0;
        return;
    }
    amount_add(&counted->allocated, blocks, bytes);
    if (heap->bytes > heap->peak_bytes)
        note_peak(heap, change->ms);
}

static void apply_run(const struct heap_change *changes, size_t count, void *context)
{
    struct window *window = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        if (!window->entered && change->ms >= window->from_ms)
            enter_window(window);
        if (change->allocated_ms < window->to_ms)
            apply(window, change);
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
    AUTO_FREE struct counted *counters = memory_allocate(count, sizeof *counters);
    AUTO_FREE struct heap_peak *heaps = memory_allocate(process->heaps.count, sizeof *heaps);
    struct window window = {filter->from_ms, filter->to_ms, false, keys->items, counters, heaps, process->heaps.count};

    if (!heap_changes_visit(&analysis->changes, analysis->recording, process,
                            filter->stops_at_end ? filter->to_ms : INT64_MAX, apply_run, &window, error))
        return false;
    if (!window.entered)
        enter_window(&window);
    for (size_t index = 0; index < window.heap_count; index++)
        peak_ms[index] = heaps[index].peak_ms;
    for (size_t index = 0; index < count; index++) {
        struct counted *counted = &counters[index];
        struct amount peak = peak_share_save(&counted->held, heaps[window.keys[index].heap].peak_epoch);

        visit(&(struct counter_set){.key = window.keys[index],
                                    .allocs = counted->allocated.blocks,
                                    .bytes = counted->allocated.bytes,
                                    .short_lived = counted->short_lived,
                                    .live_blocks = counted->live.blocks,
                                    .live_bytes = counted->live.bytes,
                                    .peak_blocks = peak.blocks,
                                    .peak_bytes = peak.bytes},
              context);
    }
    return true;
}
