/* Whether an amount of memory keeps growing. docs/reference.md states the rule.
 *
 * An amount is judged on its own clock, which ticks when it rises, and when the code that holds it allocates. A cache
 * goes on ticking while it is level, and a leak whose program fell idle does not. Apart from the least that can be
 * judged, no part of the rule is a length of time, so a slower machine gets the same verdict. */
#pragma once

#include "analysis/growth/work_clock.h"

enum trend_kind {
    TREND_GROWING, /* it rose for as long as the program worked */
    TREND_GREW,    /* it rose, and stopped while other work went on */
    TREND_PLATEAU, /* it levelled off although it is still allocated to */
    TREND_FLAT,
    TRENDS
};

/* As `growth` and `rss` show them, which do not tell the middle two apart. */
extern const char *const trend_names[TRENDS];

/* What was held during a period in which that changed. */
struct reading {
    int64_t ms;      /* the period's last */
    uint64_t least;  /* at least this much was held throughout */
    uint64_t bytes;  /* at the end */
    bool turns_over; /* the stacks that hold the memory allocated */
};

struct amount_history {
    uint64_t first_bytes; /* before the readings */
    uint64_t noise;       /* a rise of less than this in all is none */
    bool is_import;       /* imports are then its work */
    VECTOR(struct reading) readings;
};

/* All but the first two are 0 unless it rose. */
struct trend {
    enum trend_kind kind;
    uint64_t bytes_per_second; /* 0 unless it is growing */
    uint64_t bytes;            /* held at `held_ms` */
    int64_t held_ms;           /* the last reading before it was torn down */
    uint64_t gained;           /* in the rise, so without what came in one step or long before */
    int64_t from_ms;           /* the rise */
    int64_t to_ms;
    double work_share;       /* the part of all the process's work that the rise took, from 0 to 1 */
    double call_share;       /* the same, in calls to allocators */
    double calls_per_second; /* of the whole process, during the rise */
    bool is_released;        /* it was freed again while work went on */
};

struct trend trend_judge(const struct amount_history *history, const struct work_clock *clock);
/* Whether the process has done enough for any growth to show. */
bool trend_can_be_judged(const struct work_clock *clock);

static inline bool trend_rose(const struct trend *trend)
{
    return trend->kind == TREND_GROWING || trend->kind == TREND_GREW;
}

/* How a sawtooth came and went. */
struct swings {
    size_t count;     /* of falls by at least half of the largest */
    uint64_t largest; /* fall */
    bool resumes;     /* it rose again after one of them */
};

struct swings trend_find_swings(const struct amount_history *history);

enum { TREND_POINTS = 48 };

/* The least that was held in each equal part of a span, which leaves out whatever comes and goes. */
struct series {
    uint64_t floors[TREND_POINTS];
};

struct series series_of_history(const struct amount_history *history, struct span span);
