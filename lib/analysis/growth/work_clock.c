#include "analysis/growth/work_clock.h"

#include "base/search.h"

/* An interval counts as work for up to this many times the mean length of an interval. */
enum { PAUSE_FACTOR = 8 };

/* The intervals that reach into a span. */
struct overlap {
    const struct work_interval *items;
    size_t count;
};

static struct overlap find_overlap(const struct work_clock *clock, struct span span)
{
    const struct work_interval *items = clock->intervals.items;
    size_t low = BINARY_SEARCH(index, clock->intervals.count, items[index].span.end_ms <= span.start_ms);
    size_t high = low;

    while (high < clock->intervals.count && items[high].span.start_ms < span.end_ms)
        high++;
    return (struct overlap){low < high ? items + low : NULL, high - low};
}

static double measure_overlap(struct span one, struct span other)
{
    return (double)MAX(MIN(one.end_ms, other.end_ms) - MAX(one.start_ms, other.start_ms), 0);
}

struct pace work_clock_find_pace(const struct work_clock *clock, struct span span, bool counts_imports)
{
    struct overlap overlap = find_overlap(clock, span);
    double total_ms = 0;
    double count = 0;

    VECTOR_EACH (interval, &overlap) {
        if (interval->is_import && !counts_imports)
            continue;
        total_ms += measure_overlap(interval->span, span);
        count++;
    }
    return (struct pace){PAUSE_FACTOR * (count ? total_ms / count : (double)span_length(span)), counts_imports};
}

/* The longest interval counts only as much as the next longest, so that a single idle spell adds nothing. */
struct work work_clock_measure(const struct work_clock *clock, struct pace pace, struct span span)
{
    struct overlap overlap = find_overlap(clock, span);
    struct work work = {0};
    double longest_ms = 0;
    double next_longest_ms = 0;

    VECTOR_EACH (interval, &overlap) {
        double overlap_ms = measure_overlap(interval->span, span);
        double ms = MIN(overlap_ms, pace.longest_ms);

        if (interval->is_import && !pace.counts_imports)
            continue;
        work.ms += ms;
        work.calls += (double)interval->calls * overlap_ms / (double)span_length(interval->span);
        next_longest_ms = MAX(next_longest_ms, MIN(longest_ms, ms));
        longest_ms = MAX(longest_ms, ms);
    }
    work.ms -= longest_ms - next_longest_ms;
    return work;
}

double work_clock_find_import_share(const struct work_clock *clock, struct span span)
{
    struct overlap overlap = find_overlap(clock, span);
    double ms = 0;

    VECTOR_EACH (interval, &overlap) {
        if (interval->is_import)
            ms += measure_overlap(interval->span, span);
    }
    return ms > 0 ? ms / (double)span_length(span) : 0;
}
