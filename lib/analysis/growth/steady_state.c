#include "analysis/growth/steady_state.h"

#include "analysis/analysis.h"

enum {
    START_UP_WORK_SHARE = 4, /* start-up ends once other work has taken a quarter as long as the imports */
    TAIL_CALLS_SHARE = 20,   /* tearing down makes at most a twentieth of the calls */
    UNLOADING_SHARE = 200,   /* or, in its last moments, 1/200 of the imports' calls, since it undoes them */
    LAST_MOMENTS_MS = 2000,
    NEAR_PEAK_SHARE = 100, /* the fall begins at the last point within 1% of the tail's peak */
    LARGEST_OBJECT = 512,  /* in bytes, of those that pymalloc serves */
};

int64_t steady_state_find_start(const struct work_clock *clock)
{
    int64_t start_ms = clock->span.start_ms;
    int64_t import_ms = 0;
    int64_t work_ms = 0;
    int64_t import_end_ms = start_ms;

    VECTOR_EACH (interval, &clock->intervals) {
        if (interval->is_import && work_ms > import_ms / START_UP_WORK_SHARE)
            break;
        if (interval->is_import) {
            import_ms += span_length(interval->span);
            import_end_ms = interval->span.end_ms;
        } else {
            work_ms += span_length(interval->span);
            start_ms = import_end_ms;
        }
    }
    return MIN(clock->has_ended ? start_ms : import_end_ms, clock->span.end_ms);
}

struct level {
    int64_t ms;
    uint64_t bytes;
    uint64_t allocs;
};

/* Adds up the heaps at each point of the timeline. Pools count twice, which is harmless since only the shape matters.
 * One sample of Python's objects stands for thousands of calls, and would pass for work wherever it fell, so it is
 * scaled down to a few. */
static struct level *add_up_heaps(const struct timeline *timeline, const struct process *process)
{
    struct level *levels = memory_allocate(timeline->count + 1, sizeof *levels);
    AUTO_FREE struct level *heaps = memory_allocate(process->heaps.count, sizeof *heaps);
    struct level sum = {0};

    for (size_t index = 0; index < timeline->count; index++) {
        const struct timeline_row *point = &timeline->items[index];
        const struct heap_row *row = process_find_heap(process, point->heap);
        struct level *heap = &heaps[row->number];
        uint64_t bytes = row->kind == HEAP_KIND_MAPPINGS ? 0 : point->live_bytes;
        uint64_t allocs = point->allocs / (process->row.sample_bytes ? 1 : MAX(row->sample_bytes / LARGEST_OBJECT, 1));
        sum = (struct level){point->ms, sum.bytes + bytes - heap->bytes, sum.allocs + allocs - heap->allocs};
        *heap = (struct level){point->ms, bytes, allocs};
        levels[index] = sum;
    }
    return levels;
}

/* Tear-down is a fall in live bytes during the tail: the last part of the life, in which few calls are made. */
int64_t steady_state_find_end(const struct timeline *timeline, const struct process *process, struct span life,
                              int64_t finished_ms)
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
    uint64_t late_allowance = MAX(allowance, levels[first].allocs / UNLOADING_SHARE);
    while (tail > first) {
        bool is_late = MIN(last->ms, finished_ms) - levels[tail - 1].ms <= LAST_MOMENTS_MS;

        if (last->allocs - levels[tail - 1].allocs > (is_late ? late_allowance : allowance))
            break;
        tail--;
        peak = MAX(peak, levels[tail].bytes);
    }
    const struct level *top = last;
    while (top->bytes < peak - peak / NEAR_PEAK_SHARE)
        top--;
    if (top == last)
        return life.end_ms;
    int64_t rest_ms = MIN(life.end_ms, finished_ms) - top->ms;
    return rest_ms <= MAX(LAST_MOMENTS_MS, top->ms - life.start_ms) ? top->ms : life.end_ms;
}
