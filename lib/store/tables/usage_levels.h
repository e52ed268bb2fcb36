/* How much each counter set held over time, so that growth can be judged without the events: the table `levels`.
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
    bool allocated;  /* it allocated in the period */
    uint64_t blocks; /* `blocks` and `bytes` are what it held at the end of the period */
    uint64_t bytes;
    uint64_t floor; /* the least bytes that it held after any change; it may have begun the period with less */
};

struct period {
    int64_t start_ms;
    int64_t end_ms;                          /* the first moment after the period */
    VECTOR(struct counter_set_level) levels; /* sorted by counter set */
};

static inline void period_deinit(struct period *period)
{
    VECTOR_FREE(&period->levels);
}

/* Replaces the period that has the same start. */
void batch_put_period(struct batch *batch, uint32_t process_id, const struct period *period);

/* Visits a process's periods in the order of time. The numbers of counter sets are not checked, so a visitor returns
 * false for a period that makes no sense. */
typedef bool period_visitor(const struct period *period, void *context);
bool usage_levels_visit(struct recording *recording, uint32_t process_id, period_visitor *visit, void *context,
                        struct error *error);

/* Shrinks a span of time so that neither of its ends lies within a period. */
bool usage_levels_align(struct recording *recording, uint32_t process_id, int64_t *start_ms, int64_t *end_ms,
                        struct error *error);

/* Adds to `batch` the changes that merge the periods which begin in the same interval of `width_ms`. The latest period
 * is left alone, since the daemon may still replace it. */
bool usage_levels_coarsen(const struct database *database, uint32_t process_id, int64_t width_ms, struct batch *batch,
                          struct error *error);
