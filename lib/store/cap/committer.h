/* Commits a writer's transactions under a size cap. The changes of each are kept until it is in the file, since it may
 * have to be rolled back and tried again.
 *
 * While a reader keeps the log from being emptied, transactions wait in memory. If too many gather, their events are
 * dropped, which leaves the counters exact. Only if that is not enough does the log pass the cap. */
#pragma once

#include "store/cap/size_cap.h"

/* Start with zeros, and then call size_cap_init on `cap`. */
struct committer {
    struct size_cap cap;
    struct batch open; /* the changes since the last commit */
    VECTOR(struct batch) waiting;
    size_t waiting_bytes;
    bool sheds_events; /* new events are dropped for as long as a reader is in the way */
    bool has_warned_of_excess;
};

bool committer_apply(struct committer *committer, const struct batch *batch, struct error *error);
/* If a reader is in the way, this succeeds and leaves the transaction waiting, unless `cannot_wait` is set. */
bool committer_commit(struct committer *committer, bool cannot_wait, struct error *error);
void committer_deinit(struct committer *committer);
