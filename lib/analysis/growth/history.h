/* What a process held over time, counter set by counter set, and when it was at work: all that growth is judged from.
 */
#pragma once

#include "analysis/growth/work_clock.h"
#include "store/tables/usage_levels.h"

struct analysis;

/* Most counter sets never hold anything at the end of a period. Only the others are here, and have numbers of their
 * own. */
struct history {
    const struct process *process;
    struct counter_set_keys recorded_keys; /* by the recording's numbers, like the next */
    uint32_t *numbers;                     /* the history's number plus one, or 0 */
    struct counter_set_keys keys;
    VECTOR(uint64_t) allocs;
    VECTOR(bool) is_import;        /* its stack is that of an import, or of a library's constructors */
    VECTOR(struct period) periods; /* in the order of time; those that end before the activity's span come first */
    struct work_clock clock;
    struct span steady; /* from the end of the first imports to the start of tear-down, or the window's ends */
    struct span window; /* the filter's, to tell whether this still answers it */
};

/* Within the filter's window. The result lasts until another process or window is asked about. */
const struct history *history_find(struct analysis *analysis, const struct process *process, struct error *error);
/* The history's number for one of the recording's, plus one; or 0 if it has none. */
static inline uint32_t history_find_counter_set(const struct history *history, uint32_t recorded_number)
{
    return recorded_number < history->recorded_keys.count ? history->numbers[recorded_number] : 0;
}

/* The mean bytes between the samples of a heap, or 0 if it is exact. */
static inline uint64_t history_sample_bytes(const struct history *history, uint8_t heap)
{
    return history->process->heaps.items[heap].sample_bytes;
}

void history_destroy(struct history *history);
