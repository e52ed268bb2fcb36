#include "analysis/activity.h"

#include <sys/param.h>

/* A pause counts as work for up to this many times the usual one. */
enum { PAUSE_FACTOR = 8 };

static const struct stretch *find_first_ending_after(const struct activity *activity, int64_t ms)
{
    size_t low = 0;
    size_t high = activity->stretches.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (activity->stretches.items[middle].span.end_ms <= ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low < activity->stretches.count ? &activity->stretches.items[low] : NULL;
}

#define EACH_STRETCH(stretch, activity, within)                                                \
    for (const struct stretch *stretch = find_first_ending_after(activity, (within).start_ms); \
         (stretch) && (stretch) < (activity)->stretches.items + (activity)->stretches.count && \
         (stretch)->span.start_ms < (within).end_ms;                                           \
         (stretch)++)

static double measure_overlap(struct span one, struct span other)
{
    return (double)MAX(MIN(one.end_ms, other.end_ms) - MAX(one.start_ms, other.start_ms), 0);
}

struct pace activity_find_pace(const struct activity *activity, struct span span, bool counts_imports)
{
    double total_ms = 0;
    double count = 0;

    EACH_STRETCH(stretch, activity, span)
    {
        if (stretch->is_import && !counts_imports)
            continue;
        total_ms += measure_overlap(stretch->span, span);
        count++;
    }
    return (struct pace){PAUSE_FACTOR * (count ? total_ms / count : (double)span_length(span)), counts_imports};
}

/* The longest stretch counts only as much as the next longest, so that one idle spell adds nothing at all. */
struct work activity_measure(const struct activity *activity, struct pace pace, struct span span)
{
    struct work work = {0};
    double longest_ms = 0;
    double next_longest_ms = 0;

    EACH_STRETCH(stretch, activity, span)
    {
        double overlap_ms = measure_overlap(stretch->span, span);
        double ms = MIN(overlap_ms, pace.longest_ms);

        if (stretch->is_import && !pace.counts_imports)
            continue;
        work.ms += ms;
        work.calls += (double)stretch->calls * overlap_ms / (double)span_length(stretch->span);
        next_longest_ms = MAX(next_longest_ms, MIN(longest_ms, ms));
        longest_ms = MAX(longest_ms, ms);
    }
    work.ms -= longest_ms - next_longest_ms;
    return work;
}

double activity_find_import_share(const struct activity *activity, struct span span)
{
    double ms = 0;

    EACH_STRETCH(stretch, activity, span)
    {
        if (stretch->is_import)
            ms += measure_overlap(stretch->span, span);
    }
    return ms > 0 ? ms / (double)span_length(span) : 0;
}
