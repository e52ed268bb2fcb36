#include "daemon/image/idleness.h"

#include "base/constants.h"
#include "process/timebase.h"

#define UNKNOWN_TIME UINT64_MAX

void idleness_init(struct idleness *idleness, int32_t pid)
{
    idleness->has_clock = clock_getcpuclockid(pid, &idleness->clock) == 0;
    idleness->processor_ns = UNKNOWN_TIME;
}

static uint64_t read_processor_ns(const struct idleness *idleness)
{
    struct timespec used;

    if (!idleness->has_clock || clock_gettime(idleness->clock, &used) != 0)
        return UNKNOWN_TIME;
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

bool idleness_look(struct idleness *idleness, uint64_t words_received)
{
    /* Reading the clock visits every thread, so a process that is plainly busy is spared it. */
    uint64_t processor_ns = words_received == idleness->words_received ? read_processor_ns(idleness) : UNKNOWN_TIME;

    if (processor_ns != UNKNOWN_TIME && processor_ns == idleness->processor_ns)
        return true;
    idleness->processor_ns = processor_ns;
    idleness->words_received = words_received;
    idleness->since_ms = timebase_now_ms();
    return false;
}

bool idleness_has_ended(const struct idleness *idleness)
{
    return read_processor_ns(idleness) != idleness->processor_ns;
}
