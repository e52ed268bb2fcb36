#include "daemon/inspect/sharing.h"

#include <sys/param.h>

enum {
    TOLERATED_CHANGE = 1 << 21,
    SMALLEST_WATCHED_RSS = 1 << 23, /* a crowd of shells and sleeps has little to share, and is left alone */
};

static _Atomic uint64_t sum_of_changes;

void sharing_note(struct sharing *sharing, uint64_t rss, uint64_t pss)
{
    uint64_t before = sharing->charged_to_others;
    uint64_t now = rss - MIN(pss, rss);

    sum_of_changes += MAX(before, now) - MIN(before, now);
    sharing->charged_to_others = now;
    sharing->stale_at = rss >= SMALLEST_WATCHED_RSS ? sum_of_changes + TOLERATED_CHANGE : 0;
}

bool sharing_is_stale(const struct sharing *sharing)
{
    uint64_t stale_at = sharing->stale_at;

    return stale_at && sum_of_changes >= stale_at;
}
