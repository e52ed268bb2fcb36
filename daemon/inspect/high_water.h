/* Glances at a process's resident memory, which cost far less than samples. The kernel keeps the most that the process
 * has ever had, so no spike between two glances is missed. */
#pragma once

#include "store/tables/oom_history.h"

/* Start with `ms` at the time when the image began, and zeros. */
struct high_water {
    int64_t ms; /* of the latest glance, like the next three */
    uint64_t rss;
    uint64_t anonymous;
    bool is_rising;
    struct high_water_row row; /* the latest */
    uint64_t first_of_row;     /* its figure when it was added */
};

/* `tid` is any living thread of the process. Returns false if it has no memory any more. */
bool high_water_glance(struct high_water *water, int32_t tid, uint32_t process_id, struct batch *batch);
