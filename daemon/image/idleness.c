#include "daemon/image/idleness.h"

#include "base/clock.h"
#include "process/timebase.h"

enum { UNKNOWN_TIME = -1 /* what clock_ns returns on failure */ };

void idleness_init(struct idleness *idleness, int32_t pid)
{
    idleness->has_clock = clock_getcpuclockid(pid, &idleness->clock) == 0;
    idleness->processor_ns = UNKNOWN_TIME;
}

static int64_t read_processor_ns(const struct idleness *idleness)
{
    return idleness->has_clock ? clock_ns(idleness->clock) : UNKNOWN_TIME;
}

bool idleness_look(struct idleness *idleness, uint64_t words_received)
{
    /* Reading the clock visits every thread, so a process that is plainly busy is spared it. */
    int64_t processor_ns = words_received == idleness->words_received ? read_processor_ns(idleness) : UNKNOWN_TIME;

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
