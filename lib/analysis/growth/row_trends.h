/* Adds up a process's counter sets into rows, such as lines or sites, follows each row through the process's history,
 * and judges its trend. The caller decides which row each counter set is in. */
#pragma once

#include "analysis/growth/history.h"
#include "analysis/growth/trend.h"
#include "analysis/sums.h"

/* The caller sets `row` and `is_one_off`, and row_trends_judge fills in the rest. */
struct tracked_counter_set {
    uint32_t row;          /* the index of its row plus one, or 0 if it is in none */
    bool is_one_off;       /* it counts towards what its row holds, but not towards the row's trend */
    uint64_t first_blocks; /* the blocks and bytes that it held as the window opened */
    uint64_t first_bytes;
    uint64_t blocks; /* those that it held at the top of its row's rise, or else just before tear-down */
    uint64_t bytes;
    struct span rise; /* from the first period in which it gained to the last */
};

struct row_trend {
    struct amount_history history;
    struct trend trend;
    uint64_t blocks; /* this and the rest are sums over the row's counter sets */
    uint64_t bytes;
    uint64_t one_off_bytes;
    uint64_t gained; /* counter sets that shrank count as 0 */
};

struct row_trends {
    const struct process_history *history;
    struct tracked_counter_set *counter_sets; /* by the history's numbers */
    VECTOR(struct row_trend) rows;
};

void row_trends_init(struct row_trends *trends, const struct process_history *history);
/* Call this once each counter set has its `row`, and `rows` has a zeroed item for each row. */
void row_trends_judge(struct row_trends *trends);
void row_trends_deinit(struct row_trends *trends);

static inline uint64_t counter_set_gain(const struct tracked_counter_set *counter_set)
{
    return counter_set->is_one_off ? 0 : bytes_beyond(counter_set->bytes, counter_set->first_bytes);
}

/* Whether `rise`, which is a counter set's or a stack's, is over half as long as the rise of its row. */
static inline bool trend_lasts_through(const struct trend *trend, struct span rise)
{
    return 2 * span_length(rise) > trend->to_ms - trend->from_ms;
}

/* How repetitive the allocations behind a row's rise were. A leak repeats the same stacks, and set-up does not. */
struct repetition {
    uint64_t calls;                /* half of the gain is from stacks that allocated at least this often */
    double lasting_share;          /* the share of the gain from stacks that gained for over half of the rise */
    uint32_t heaviest_counter_set; /* the one that gained most, within the stack that gained most */
};

/* Returns an item for each row, which is all zeros unless the row rose. The caller frees the result. */
struct repetition *row_trends_find_repetitions(const struct row_trends *trends);
