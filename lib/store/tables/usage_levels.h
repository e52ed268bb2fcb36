/* How much each counter set held over time, so that growth can be told without the events.
 *
 * A process's life is cut into periods. Each lists the counter sets that changed in it, apart from those that held
 * nothing both before and after. Between two periods nothing changed. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* A process's periods are merged as it ages, so that it has from about this many to twice as many. */
enum { PERIODS_PER_LIFE = 256 };

struct counter_set_level {
    uint32_t counter_set;
    bool allocated;
    uint64_t blocks; /* at the end, like the next */
    uint64_t bytes;
    uint64_t floor; /* the least after any change; it may have begun with less */
};

struct period {
    int64_t start_ms;
    int64_t end_ms;                          /* just after it */
    VECTOR(struct counter_set_level) levels; /* by counter set */
};

static inline void period_deinit(struct period *period)
{
    VECTOR_FREE(&period->levels);
}

/* Replaces the period that has the same start. */
void batch_put_period(struct batch *batch, uint32_t process_id, const struct period *period);

/* In the order of time. A visitor returns false for a period that makes no sense: counter sets are not checked. */
typedef bool period_visitor(const struct period *period, void *context);
bool usage_levels_visit(struct recording *recording, uint32_t process_id, period_visitor *visit, void *context,
                        struct error *error);

/* Moves each end of a span of time inwards, if it lies within a period. */
bool usage_levels_align(struct recording *recording, uint32_t process_id, int64_t *start_ms, int64_t *end_ms,
                        struct error *error);

/* Adds the changes that merge the periods which begin in the same `width_ms`. The latest is left, as it may be open. */
bool usage_levels_coarsen(struct recording *recording, uint32_t process_id, int64_t width_ms, struct batch *batch,
                          struct error *error);
