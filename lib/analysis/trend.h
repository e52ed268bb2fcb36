/* Whether an amount of memory keeps growing. */
#pragma once

#include "analysis/steady.h"

enum { TREND_POINTS = 48 };

enum trend { TREND_GROWING, TREND_PLATEAU, TREND_FLAT, TRENDS };

extern const char *const trend_names[TRENDS];

/* The least that was held in each equal part of a span, which leaves out whatever comes and goes. */
struct series {
    uint64_t floors[TREND_POINTS];
};

struct course {
    enum trend trend;
    uint64_t bytes_per_second; /* 0 unless it is growing */
};

/* A rise of less than `noise` bytes in all is none. */
struct course trend_judge(const struct series *series, struct span span, uint64_t noise);
bool trend_can_be_judged(struct span span);

/* For a time within the span. */
static inline size_t trend_point_at(struct span span, int64_t ms)
{
    return (size_t)((double)(ms - span.start_ms) / (double)(span.end_ms - span.start_ms) * TREND_POINTS);
}
