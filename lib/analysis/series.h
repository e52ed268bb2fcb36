/* An amount over time, as a sparkline shows it. */
#pragma once

#include "analysis/trend.h"

enum { TREND_POINTS = 48 };

/* The least that was held in each equal part of a span, which leaves out whatever comes and goes. */
struct series {
    uint64_t floors[TREND_POINTS];
};

struct series series_of_history(const struct amount_history *history, struct span span);
