/* When a process was at work. Growth is judged against this clock and not the wall clock, so that a leak is not taken
 * to have stopped while the process merely idled or imported. */
#pragma once

#include "base/vector.h"

struct span {
    int64_t start_ms;
    int64_t end_ms; /* the first moment after the span */
};

/* The time from one point of the timeline to the next, if anything was allocated in it. Only events make points, so a
 * long interval is a short burst of work followed by a pause. */
struct work_interval {
    struct span span;
    uint64_t calls;
    bool is_import; /* it was mostly spent on loading modules, or on unloading them at the end */
};

struct work_clock {
    struct span span;                       /* the process's life, or the window */
    bool has_ended;                         /* if so, frees just before the end of the span may be tear-down */
    VECTOR(struct work_interval) intervals; /* in the order of time */
};

struct work {
    double ms;
    double calls;
};

/* How to count work. It is derived from a span in which the process is known to have worked. */
struct pace {
    double longest_ms; /* an interval counts for at most this long; the rest of it is idle */
    bool counts_imports;
};

struct pace work_clock_find_pace(const struct work_clock *clock, struct span span, bool counts_imports);
struct work work_clock_measure(const struct work_clock *clock, struct pace pace, struct span span);
/* The part of a span that was spent on imports, from 0 to 1. */
double work_clock_find_import_share(const struct work_clock *clock, struct span span);

static inline void work_clock_deinit(struct work_clock *clock)
{
    VECTOR_FREE(&clock->intervals);
}

static inline int64_t span_length(struct span span)
{
    return span.end_ms - span.start_ms;
}
