/* Follows rows of counter sets through a process's history, and judges how the memory of each row went. */
#pragma once

#include "analysis/growth/history.h"
#include "analysis/growth/trend.h"

/* The caller sets the first two. */
struct tracked_counter_set {
    uint32_t row;          /* its index plus one, or 0 for none */
    bool is_one_off;       /* it counts in what its row holds, but not in how that changes */
    uint64_t first_blocks; /* as the window opened, like the next */
    uint64_t first_bytes;
    uint64_t blocks; /* when its row was at the top of its rise, or else just before tear-down, like the next */
    uint64_t bytes;
    struct span rise; /* from the first period in which it gained to the last */
};

struct row_trend {
    struct amount_history history;
    struct trend trend;
    uint64_t blocks; /* the sums over its counter sets, like the rest */
    uint64_t bytes;
    uint64_t one_off_bytes;
    uint64_t gained; /* by those that gained */
};

struct row_trends {
    const struct history *history;
    struct tracked_counter_set *counter_sets; /* by the history's numbers */
    VECTOR(struct row_trend) rows;
};

void row_trends_init(struct row_trends *trends, const struct history *history);
/* Once the counter sets have their rows, and `rows` has one for each. */
void row_trends_judge(struct row_trends *trends);
void row_trends_deinit(struct row_trends *trends);

static inline uint64_t counter_set_gain(const struct tracked_counter_set *counter_set)
{
    return counter_set->is_one_off || counter_set->bytes < counter_set->first_bytes
               ? 0
               : counter_set->bytes - counter_set->first_bytes;
}

/* Whether a counter set's or a stack's rise covers over half of its row's. */
static inline bool trend_lasts_through(const struct trend *trend, struct span rise)
{
    return 2 * span_length(rise) > trend->to_ms - trend->from_ms;
}

/* How the stacks of a row that rose came by their gain. */
struct repetition {
    uint64_t calls;                /* half of the gain is from stacks that allocated at least this often */
    double lasting_share;          /* the part of it from stacks that went on gaining for over half of the rise */
    uint32_t heaviest_counter_set; /* one of the stack that gained most */
};

/* By row; only those that rose are filled in. The caller frees the result. */
struct repetition *row_trends_find_repetitions(const struct row_trends *trends);
