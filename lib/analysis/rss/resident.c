#include "analysis/rss/resident.h"

#include "base/search.h"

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
    size_t count = BINARY_SEARCH(index, series ? series->points.count : 0, series->points.items[index].ms <= ms);

    return count ? series->points.items[count - 1] : (struct resident_point){0};
}

struct sample_pair resident_find_samples_around(const struct memory_history *history, int64_t ms)
{
    const struct memory_row *samples = history->samples.items;
    size_t next = BINARY_SEARCH(index, history->samples.count, samples[index].ms <= ms);

    return (struct sample_pair){next ? &samples[next - 1] : NULL,
                                next < history->samples.count ? &samples[next] : NULL};
}
