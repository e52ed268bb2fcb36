/* Whether the OOM killer ended a process. The kernel tells only how many it has killed in a cgroup, so the count is
 * read while the process lives, and again once it has died. */
#pragma once

#include "process/cgroup.h"
#include "store/tables/oom_history.h"

struct oom_count {
    struct cgroup cgroup;
    int64_t survived; /* the process outlived this many kills */
    int64_t latest;   /* the kernel counts a kill before the process dies, so the last of these may be its own */
};

/* All zeros is empty. The cgroup may be removed as soon as the process is gone, so its parent is followed too. */
struct oom_watch {
    char *membership; /* the text of /proc/PID/cgroup */
    struct oom_count own;
    struct oom_count parent;
    uint64_t limit_bytes;
    uint64_t room_bytes; /* under that limit, if there is one */
    int64_t next_poll_ms;
};

/* Call it when the image begins, and whenever the process has just been seen to have memory. */
void oom_watch_poll(struct oom_watch *watch, int32_t pid);
/* Says who killed a process that held about `bytes`. Each kill that a cgroup counts is attributed to one process, so if
 * there is a new kill, this waits a moment for other processes that may have died with it. */
enum killer oom_watch_find_killer(struct oom_watch *watch, uint64_t bytes);
void oom_watch_deinit(struct oom_watch *watch);
