#include "daemon/inspect/rss_poller.h"

#include "process/proc.h"
#include "process/timebase.h"
#include "scan/smaps.h"

/* A rise by less than one part in ROW_SHARE only corrects the latest row, so a doubling takes at most 90 rows. */
enum { ROW_SHARE = 128, RISING_BYTES_PER_MS = 128 << 10 };

bool rss_poller_poll(struct rss_poller *poller, int32_t tid, uint32_t process_id, struct batch *rows)
{
    int64_t before_ms = timebase_now_ms();
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    uint64_t rss = smaps_parse_field(status, "\nVmRSS:");
    uint64_t highest = smaps_parse_field(status, "\nVmHWM:");

    poller->is_rising = rss > poller->rss + (uint64_t)(before_ms - poller->ms + 1) * RISING_BYTES_PER_MS;
    if (!rss)
        return false;
    if (highest > poller->row_first_rss + poller->row_first_rss / ROW_SHARE) {
        poller->row = (struct high_water_row){poller->row.number + 1, poller->ms, timebase_now_ms(), 0};
        poller->row_first_rss = highest;
    }
    if (highest > poller->row.rss) {
        poller->row.rss = highest;
        batch_put_high_water(rows, process_id, &poller->row);
    }
    poller->ms = before_ms;
    poller->rss = rss;
    poller->anonymous = smaps_parse_field(status, "\nRssAnon:");
    return true;
}
