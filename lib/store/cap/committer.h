/* A writer's transactions under a cap. Each is kept until it is in the file, since it may have to be tried again.
 *
 * While a reader keeps the log from being emptied, transactions wait in memory. If too many gather, their events are
 * dropped, which leaves the counters exact; only if that is not enough does the log pass the cap. */
#pragma once

#include "store/cap/size_cap.h"

/* Start with zeros, and then the cap. */
struct committer {
    struct cap cap;
    struct batch open;
    VECTOR(struct batch) waiting;
    size_t waiting_bytes;
    bool sheds_events;
    bool told_of_excess;
};

bool committer_apply(struct committer *committer, const struct batch *batch, struct error *error);
/* Succeeds also if the transaction has to wait, unless it `insists`. */
bool committer_commit(struct committer *committer, bool insists, struct error *error);
void committer_deinit(struct committer *committer);
