/* Turns stamps into milliseconds since the recording began. The TSC's rate is measured against CLOCK_MONOTONIC over
 * the whole recording so far, so it needs no calibration pause. */
#pragma once

#include "wire/clock.h"

/* Sets the recording's current time. Call this once, before any thread starts. */
void timebase_start(int64_t ms);
int64_t timebase_now_ms(void);

/* A recent moment on both clocks. */
struct timebase {
    uint64_t stamp;
    double ms;
    double ms_per_stamp;
};

struct timebase timebase_measure(enum wire_clock clock);
uint64_t timebase_nanoseconds(const struct timebase *timebase, uint64_t stamps);
/* The result is never later than the moment of timebase_measure, whatever the stamp. */
int64_t timebase_ms(const struct timebase *timebase, uint64_t stamp);
/* The first stamp at which the millisecond `ms` is over. */
uint64_t timebase_end_of_ms(const struct timebase *timebase, int64_t ms);
