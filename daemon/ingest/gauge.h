/* Notes how much each tally holds as time goes by; see store/levels.h. The ledger's part in it is to mark the tallies
 * that it changes, and to keep their floors. */
#pragma once

#include "store/levels.h"

/* Tallies are marked in groups, so that the end of a period looks at few that did not change. */
enum { TALLIES_PER_MARK = 16, MARKS_PER_PAGE = TALLIES_PER_PAGE / TALLIES_PER_MARK };
enum { MARK_UNSAVED = 1, MARK_IN_PERIOD = 2, MARK_CHANGED = MARK_UNSAVED | MARK_IN_PERIOD };

struct gauge {
    struct period period;
    int64_t due_ms; /* when it ends */
    bool is_in_file;
    struct batch closed; /* periods go to the file with the tallies that they name */
};

struct ledger;

/* Goes before the ledger's time moves on to `ms`, if that is due. */
void gauge_start_period(struct ledger *ledger, int64_t ms);
/* Adds the periods that have ended, and the open one as far as it goes. */
void gauge_save(struct ledger *ledger, struct batch *batch);
void gauge_deinit(struct gauge *gauge);
