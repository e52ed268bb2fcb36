#include "analysis/trend.h"

#include <sys/param.h>

enum {
    SHORTEST_SPAN_MS = 250,
    MS_PER_SECOND = 1000,
    /* The first quarter may still be warming up, and the last points hold whatever the last step has yet to free. */
    EARLY = TREND_POINTS / 4,
    MIDDLE = TREND_POINTS * 7 / 12,
    LATE = TREND_POINTS * 11 / 12,
    SHORT_STALL = TREND_POINTS / 12,
    LEAST_RISES = 3,
    SLOWING = 5,        /* growth that has slowed by this factor is levelling off */
    LEAST_SHARE = 1000, /* of what is held */
};

const char *const trend_names[TRENDS] = {"growing", "plateau", "flat"};

bool trend_can_be_judged(struct span span)
{
    return span.end_ms - span.start_ms >= SHORTEST_SPAN_MS;
}

struct rises {
    size_t count;
    size_t since_middle;
    size_t stall; /* since the last */
    size_t longest_gap;
};

static struct rises find_rises(const uint64_t *kept)
{
    struct rises rises = {0};

    for (size_t point = 1; point < TREND_POINTS; point++) {
        rises.stall++;
        if (kept[point] == kept[point - 1])
            continue;
        rises.longest_gap = rises.count && point <= LATE ? MAX(rises.longest_gap, rises.stall) : rises.longest_gap;
        rises.count++;
        rises.since_middle += point > MIDDLE && point <= LATE;
        rises.stall = 0;
    }
    return rises;
}

struct course trend_judge(const struct series *series, struct span span, uint64_t noise)
{
    uint64_t kept[TREND_POINTS]; /* what was never given back after each point */

    kept[TREND_POINTS - 1] = series->floors[TREND_POINTS - 1];
    for (size_t point = TREND_POINTS - 1; point--;)
        kept[point] = MIN(series->floors[point], kept[point + 1]);
    struct rises rises = find_rises(kept);
    uint64_t earlier = kept[MIDDLE] - kept[EARLY];
    uint64_t later = kept[LATE] - kept[MIDDLE];
    /* It has either gone on throughout, in steps of any size, or begun late and not paused since. */
    bool goes_on = earlier ? later && later >= earlier / SLOWING : rises.since_middle > (LATE - MIDDLE) / 2;
    bool has_stalled = rises.stall > MAX(SHORT_STALL, 2 * rises.longest_gap);

    if (trend_can_be_judged(span) && rises.count >= LEAST_RISES && goes_on && !has_stalled &&
        earlier + later >= MAX(noise, kept[LATE] / LEAST_SHARE)) {
        double seconds =
            (double)(span.end_ms - span.start_ms) / MS_PER_SECOND * (LATE - (earlier ? EARLY : MIDDLE)) / TREND_POINTS;

        return (struct course){TREND_GROWING, MAX((uint64_t)((double)(earlier + later) / seconds), 1)};
    }
    return (struct course){rises.count >= 2 && kept[LATE] - kept[0] >= noise ? TREND_PLATEAU : TREND_FLAT, 0};
}
