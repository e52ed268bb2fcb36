/* Two ways to measure the resident memory of a process while it runs. A poll reads RSS from /proc/PID/status, and costs
 * little. The kernel keeps the high-water mark, so no spike between two polls is missed. A sample looks at the pages,
 * divides RSS into parts that add up to the kernel's figure, and says which heaps, stacks and modules have the most. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "daemon/inspect/scan_input.h"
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

/* What is kept from one sample of a process to the next. All zeros has had no sample. */
struct rss_sampler {
    /* By heap, its free memory when its pins were last looked for. The entry of malloc stands for all allocators. */
    uint64_t free_at_last_pins[WIRE_MAX_HEAPS];
    struct resident_log log;
    uint64_t charged_to_others; /* the process's RSS less its PSS */
    _Atomic uint64_t stale_at;  /* the sum of changes, described below, that outdates the latest sample; 0 for never */
};

void rss_sampler_sample(struct rss_sampler *sampler, const struct scan_input *input, struct batch *rows);
void rss_sampler_deinit(struct rss_sampler *sampler);

/* Whether an idle process needs a new sample. Its PSS changes when another process copies, touches or releases pages
 * that they share, as the workers of a waiting parent do. The other's figures then change by about as much, so the
 * samples of all processes add such changes to one sum. Any thread may call this. */
bool rss_sampler_is_stale(const struct rss_sampler *sampler);
