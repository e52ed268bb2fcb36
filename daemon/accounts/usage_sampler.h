/* Notes how much each counter set holds as time goes by; see store/levels.h. The accounts's part in it is to mark the
 * counter sets that it changes, and to keep their floors. */
#pragma once

#include "store/tables/usage_levels.h"

/* Tallies are marked in groups, so that the end of a period looks at few that did not change. */
enum { COUNTER_SETS_PER_MARK = 16, MARKS_PER_PAGE = COUNTER_SETS_PER_PAGE / COUNTER_SETS_PER_MARK };
enum { MARK_UNSAVED = 1, MARK_IN_PERIOD = 2, MARK_CHANGED = MARK_UNSAVED | MARK_IN_PERIOD };

struct usage_sampler {
    struct period period;
    int64_t due_ms; /* when it ends */
    bool is_in_file;
    struct batch closed; /* periods go to the file with the counter sets that they name */
};

struct accounts;

/* Goes before the accounts's time moves on to `ms`, if that is due. */
void usage_sampler_start_period(struct accounts *accounts, int64_t ms);
/* Adds the periods that have ended, and the open one as far as it goes. */
void usage_sampler_save(struct accounts *accounts, struct batch *batch);
void usage_sampler_deinit(struct usage_sampler *usage_sampler);
