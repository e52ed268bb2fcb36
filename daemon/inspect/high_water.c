#include "daemon/inspect/high_water.h"

#include "base/constants.h"
#include "process/proc.h"
#include "process/timebase.h"

enum {
    ROW_SHARE = 128,          /* a smaller rise only corrects the latest row, so there are at most 90 for a doubling */
    RISING_PER_MS = 128 << 10 /* bytes */
};

static uint64_t read_size(const char *status, const char *label)
{
    const char *found = status ? strstr(status, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, 10) * KIB : 0;
}

bool high_water_glance(struct high_water *water, int32_t tid, uint32_t process_id, struct batch *batch)
{
    int64_t before_ms = timebase_now_ms();
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    uint64_t rss = read_size(status, "\nVmRSS:");
    uint64_t highest = read_size(status, "\nVmHWM:");

    water->is_rising = rss > water->rss + (uint64_t)(before_ms - water->ms + 1) * RISING_PER_MS;
    if (!rss)
        return false;
    if (highest > water->first_of_row + water->first_of_row / ROW_SHARE) {
        water->row = (struct high_water_row){water->row.number + 1, water->ms, timebase_now_ms(), 0};
        water->first_of_row = highest;
    }
    if (highest > water->row.rss) {
        water->row.rss = highest;
        batch_put_high_water(batch, process_id, &water->row);
    }
    water->ms = before_ms;
    water->rss = rss;
    water->anonymous = read_size(status, "\nRssAnon:");
    return true;
}
