#include "analysis/rss/resident.h"

const struct resident_series *resident_find(const struct memory_history *history, enum resident_kind kind,
                                            const char *name, uint32_t stack_id)
{
    VECTOR_EACH (series, &history->resident)
        if (series->stack_id == stack_id && series->kind == kind && strcmp(series->name, name) == 0)
            return series;
    return NULL;
}

struct resident_point resident_at(const struct resident_series *series, int64_t ms)
{
    size_t low = 0;

    for (size_t high = series ? series->points.count : 0; low < high;) {
        size_t middle = (low + high) / 2;

        if (series->points.items[middle].ms <= ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? series->points.items[low - 1] : (struct resident_point){0};
}

/* The stack may hold more than it did at the sample. The rest is taken to be like what was measured. */
uint64_t resident_bytes_of_stack(const struct memory_history *history, int64_t ms, const char *heap, uint32_t stack_id,
                                 uint64_t live_bytes)
{
    struct resident_point point = resident_at(resident_find(history, RESIDENT_BLOCKS, heap, stack_id), ms);

    if (point.resident_bytes >= point.bytes)
        return live_bytes;
    return (uint64_t)((double)live_bytes * ((double)point.resident_bytes / (double)point.bytes));
}
