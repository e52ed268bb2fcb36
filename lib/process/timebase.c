#include "process/timebase.h"

enum { PAIR_ATTEMPTS = 4, PAIR_TOLERANCE_NS = 5000 };

struct pair {
    uint64_t ns;
    uint64_t tsc;
};

static struct pair origin;
static double origin_ms;

/* Reads both clocks at one moment. If the thread is preempted between the readings, it tries again. */
static struct pair read_clocks(void)
{
    struct pair pair = {0};

    for (int attempt = 0; attempt < PAIR_ATTEMPTS; attempt++) {
        uint64_t before = wire_monotonic_ns();

        pair.tsc = wire_tsc();
        pair.ns = wire_monotonic_ns();
        if (pair.ns - before < PAIR_TOLERANCE_NS)
            break;
    }
    return pair;
}

void timebase_start(int64_t ms)
{
    origin_ms = (double)ms;
    origin = read_clocks();
}

int64_t timebase_now_ms(void)
{
    return (int64_t)(origin_ms + (double)(wire_monotonic_ns() - origin.ns) / NS_PER_MS);
}

struct timebase timebase_measure(enum wire_clock clock)
{
    struct pair now = read_clocks();
    double ms = (double)(now.ns - origin.ns) / NS_PER_MS;

    if (clock == WIRE_CLOCK_TSC && now.tsc > origin.tsc)
        return (struct timebase){now.tsc, origin_ms + ms, ms / (double)(now.tsc - origin.tsc)};
    return (struct timebase){now.ns, origin_ms + ms, 1.0 / NS_PER_MS};
}

uint64_t timebase_nanoseconds(const struct timebase *timebase, uint64_t stamps)
{
    double nanoseconds = (double)stamps * timebase->ms_per_stamp * NS_PER_MS;

    return nanoseconds < (double)INT64_MAX ? (uint64_t)nanoseconds : 0;
}

int64_t timebase_ms(const struct timebase *timebase, uint64_t stamp)
{
    double age = stamp < timebase->stamp ? (double)(timebase->stamp - stamp) * timebase->ms_per_stamp : 0;

    return age < timebase->ms ? (int64_t)(timebase->ms - age) : 0;
}

uint64_t timebase_end_of_ms(const struct timebase *timebase, int64_t ms)
{
    double ahead = ((double)ms + 1 - timebase->ms) / timebase->ms_per_stamp;

    return timebase->stamp + (uint64_t)(int64_t)ahead;
}
