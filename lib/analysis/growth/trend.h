/* Judges whether an amount of memory keeps growing, from numbers alone. docs/reference.md states the rule.
 *
 * An amount is judged on its own clock, which ticks when it rises, and when the code that holds it allocates. So a full
 * cache goes on ticking while it is level, and a leak whose program fell idle does not. Apart from the shortest run
 * that can be judged, no part of the rule is a length of time, so a slower machine gets the same verdict. */
#pragma once

#include "analysis/growth/work_clock.h"

enum trend_kind {
    TREND_GROWING, /* it rose for as long as the program worked */
    TREND_GREW,    /* it rose, and stopped while other work went on */
    TREND_PLATEAU, /* it levelled off although it is still allocated to */
    TREND_FLAT,
    TRENDS
};

/* The names that `growth` and `rss` print. They call both TREND_GREW and TREND_PLATEAU "plateau". */
extern const char *const trend_names[TRENDS];

/* What was held during one period in which the amount changed. */
struct reading {
    int64_t ms;      /* the period's last moment */
    uint64_t least;  /* at least this much was held throughout */
    uint64_t bytes;  /* at the end */
    bool turns_over; /* the stacks that hold the memory allocated */
};

struct amount_history {
    uint64_t first_bytes; /* before the readings */
    uint64_t noise;       /* a total rise of less than this is ignored */
    bool is_import;       /* it comes from imports, so time spent on imports counts as work */
    VECTOR(struct reading) readings;
};

/* All fields but `kind` are 0 unless the amount rose. */
struct trend {
    enum trend_kind kind;
    uint64_t bytes_per_second; /* 0 unless it is growing */
    uint64_t bytes;            /* held at `held_ms` */
    int64_t held_ms;           /* the time of the last reading before tear-down */
    uint64_t gained;           /* during the rise; not what came in a single step, or long before */
    int64_t from_ms;           /* when the rise began and ended */
    int64_t to_ms;
    double work_share;       /* the part of all the process's work that the rise took, from 0 to 1 */
    double call_share;       /* that part, measured in calls to allocators */
    double calls_per_second; /* of the whole process, during the rise */
    bool is_released;        /* it was freed again while work went on */
};

struct trend trend_judge(const struct amount_history *history, const struct work_clock *clock);
/* Whether the process has run for long enough that any growth would show. */
bool trend_can_be_judged(const struct work_clock *clock);

static inline bool trend_rose(const struct trend *trend)
{
    return trend->kind == TREND_GROWING || trend->kind == TREND_GREW;
}

/* The teeth of a sawtooth. */
struct swings {
    size_t count;     /* how many falls were over half as deep as the largest */
    uint64_t largest; /* the largest fall, in bytes */
    bool resumes;     /* the amount rose again after one of those falls */
};

struct swings trend_find_swings(const struct amount_history *history);

enum { TREND_POINTS = 48 };

/* An amount over time, for a sparkline. Each point is the least that was held in one of the equal parts of a span,
 * which leaves out temporaries. */
struct series {
    uint64_t floors[TREND_POINTS];
};

struct series series_of_history(const struct amount_history *history, struct span span);
