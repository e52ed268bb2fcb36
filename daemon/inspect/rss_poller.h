/* Polls a process's RSS in /proc/PID/status, which costs far less than a sample of its pages. The kernel keeps the
 * high-water mark of RSS, so no spike between two polls is missed. */
#pragma once

#include "store/tables/oom_history.h"

/* Start with `ms` at the time when the image began, and zeros. */
struct rss_poller {
    int64_t ms; /* of the latest poll, which also gave the next three */
    uint64_t rss;
    uint64_t anonymous;
    bool is_rising;
    struct high_water_row row; /* the latest */
    uint64_t row_first_rss;    /* what that row said when it was added */
};

/* `tid` is any living thread of the process. Returns false if the process has no memory any more. */
bool rss_poller_poll(struct rss_poller *poller, int32_t tid, uint32_t process_id, struct batch *rows);
