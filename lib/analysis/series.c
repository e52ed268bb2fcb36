#include "analysis/series.h"

#include <sys/param.h>

struct series series_of_history(const struct amount_history *history, struct span span)
{
    struct series series;
    uint64_t bytes = history->first_bytes;
    size_t next = 0;

    for (size_t point = 0; point <= TREND_POINTS; point++) {
        int64_t end_ms = span.start_ms + span_length(span) * (int64_t)point / TREND_POINTS;
        uint64_t floor = bytes;

        for (; next < history->readings.count && history->readings.items[next].ms < end_ms; next++) {
            bytes = history->readings.items[next].bytes;
            floor = MIN(floor, bytes);
        }
        if (point)
            series.floors[point - 1] = floor;
    }
    return series;
}
