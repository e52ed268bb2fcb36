/* A process's history is all that growth is judged from: what each counter set held over time, and when the process was
 * at work. history_loader.h loads it. */
#pragma once

#include "analysis/growth/work_clock.h"
#include "store/tables/usage_levels.h"

/* Most counter sets never hold anything at the end of a period. The history leaves those out, and gives the others
 * numbers of its own. Unless a comment says otherwise, arrays and levels use the history's numbers. */
struct process_history {
    const struct process *process;
    struct counter_set_keys recorded_keys; /* by the recording's number */
    uint32_t *numbers;                     /* by the recording's number: the history's plus one, or 0 */
    struct counter_set_keys keys;
    VECTOR(uint64_t) allocs;
    VECTOR(bool) is_import;        /* its stack is that of an import, or of a library's constructors */
    VECTOR(struct period) periods; /* in the order of time, including those before the clock's span */
    struct work_clock clock;
    struct span steady;  /* from the end of the first imports to the start of tear-down, or the window's ends */
    int64_t finished_ms; /* when the program had ended and began to wait for its last snapshot; or INT64_MAX */
    struct span window;  /* the filter's window when this was loaded */
};

/* Returns the history's number of a counter set plus one, or 0 if the history leaves it out. */
static inline uint32_t history_find_counter_set(const struct process_history *history, uint32_t recorded_number)
{
    return recorded_number < history->recorded_keys.count ? history->numbers[recorded_number] : 0;
}

/* The mean bytes between the samples of a heap, or 0 if it is exact. */
static inline uint64_t history_sample_bytes(const struct process_history *history, uint8_t heap)
{
    return history->process->heaps.items[heap].sample_bytes;
}

static inline void history_destroy(struct process_history *history)
{
    if (!history)
        return;
    VECTOR_EACH (period, &history->periods)
        period_deinit(period);
    VECTOR_FREE(&history->periods);
    VECTOR_FREE(&history->keys);
    work_clock_deinit(&history->clock);
    VECTOR_FREE(&history->recorded_keys);
    VECTOR_FREE(&history->allocs);
    VECTOR_FREE(&history->is_import);
    free(history->numbers);
    free(history);
}
