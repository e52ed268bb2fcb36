#include "analysis/steady.h"

#include <sys/param.h>

#include "store/inspections.h"

enum {
    LOAD_GAP_MS = 4000,    /* a load this soon after the last, or within half the time so far, is still start-up */
    LAST_LOADS_SHARE = 10, /* but not in the last tenth of the process's life */
    TAIL_CALLS_SHARE = 20, /* tearing down makes at most a twentieth of the calls */
    TAIL_PATIENCE_MS = 2000,
    NEAR_PEAK_SHARE = 100,
};

/* A program is starting for as long as it keeps opening libraries that it has not had before. */
static int64_t find_end_of_start_up(const struct process *process, int64_t end_ms)
{
    CLEANUP(map_deinit) struct map seen = {0};
    int64_t first_ms = process->row.started_ms;
    int64_t last_ms = first_ms;

    VECTOR_EACH (module, &process->modules) {
        if (map_get(&seen, module->binary_id))
            continue;
        map_put(&seen, module->binary_id, 1);
        if (module->loaded_ms - last_ms > MAX(LOAD_GAP_MS, (last_ms - first_ms) / 2) ||
            end_ms - module->loaded_ms < (end_ms - first_ms) / LAST_LOADS_SHARE)
            break;
        last_ms = MAX(last_ms, module->loaded_ms);
    }
    return last_ms;
}

struct level {
    int64_t ms;
    uint64_t bytes;
    uint64_t allocs;
};

/* The heaps are added up here, but only for their shape. */
static struct level *add_up_heaps(const struct timeline *timeline, const struct process *process)
{
    struct level *levels = memory_allocate(timeline->count + 1, sizeof *levels);
    AUTO_FREE struct level *heaps = memory_allocate(process->heaps.count, sizeof *heaps);
    struct level sum = {0};

    for (size_t index = 0; index < timeline->count; index++) {
        const struct timeline_row *point = &timeline->items[index];
        struct level *heap = heaps;

        while (process->heaps.items[heap - heaps].name != point->heap)
            heap++;
        uint64_t bytes =
            heap - heaps == HEAP_MMAP || strcmp(process->heaps.items[heap - heaps].kind, HEAP_KIND_MAPPINGS) == 0
                ? 0
                : point->live_bytes;
        sum = (struct level){point->ms, sum.bytes + bytes - heap->bytes, sum.allocs + point->allocs - heap->allocs};
        *heap = (struct level){point->ms, bytes, point->allocs};
        levels[index] = sum;
    }
    return levels;
}

/* Tearing down is a fall at the very end, during which little else is done. */
static int64_t find_start_of_tear_down(const struct timeline *timeline, const struct process *process, struct span life)
{
    AUTO_FREE struct level *levels = add_up_heaps(timeline, process);
    size_t first = 0;
    size_t tail = timeline->count;
    uint64_t peak = 0;

    while (first < timeline->count && levels[first].ms < life.start_ms)
        first++;
    if (first == timeline->count)
        return life.end_ms;
    const struct level *last = &levels[timeline->count - 1];
    uint64_t allowance = (last->allocs - levels[first].allocs) / TAIL_CALLS_SHARE;
    while (tail > first && last->allocs - levels[tail - 1].allocs <= allowance) {
        tail--;
        peak = MAX(peak, levels[tail].bytes);
    }
    const struct level *top = last;
    while (top->bytes < peak - peak / NEAR_PEAK_SHARE)
        top--;
    if (top == last)
        return life.end_ms;
    return life.end_ms - top->ms <= MAX(TAIL_PATIENCE_MS, top->ms - life.start_ms) ? top->ms : life.end_ms;
}

bool steady_find(struct span *span, struct recording *recording, const struct process *process,
                 const struct filter *filter, struct error *error)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    const struct process_row *row = &process->row;
    int64_t end_ms = (row->ended_ms == STORE_UNKNOWN ? recording->duration_ms : row->ended_ms) + 1;

    *span = (struct span){find_end_of_start_up(process, end_ms), end_ms};
    if (filter->windowed && filter->from_ms)
        span->start_ms = MAX(filter->from_ms, row->started_ms);
    if (filter->windowed && filter->to_ms != INT64_MAX) {
        span->end_ms = MIN(filter->to_ms, end_ms);
    } else if (row->exit_code != STORE_UNKNOWN) {
        if (!timeline_load(&timeline, recording, process, error))
            return false;
        span->end_ms = find_start_of_tear_down(&timeline, process, *span);
    }
    span->start_ms = MAX(MIN(span->start_ms, span->end_ms), 0);
    return true;
}
