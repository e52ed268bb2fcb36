/* Telling when the last sample of an idle process is out of date.
 *
 * Its PSS changes without it when another process copies, touches or lets go of pages that they share, as the workers
 * of a waiting parent do. Then the other one's figures change by about as much. So all samples add up such changes, and
 * an idle process is sampled again once that sum has moved on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of one process. All zeros is one that has no sample. */
struct sharing {
    uint64_t charged_to_others; /* its RSS less its PSS */
    _Atomic uint64_t stale_at;  /* the sum that outdates its sample, or 0 if none does */
};

/* Call it for each sample, and with sizes of 0 when the process is gone. */
void sharing_note(struct sharing *sharing, uint64_t rss, uint64_t pss);
/* Any thread may call it. */
bool sharing_is_stale(const struct sharing *sharing);
