/* Holding a process: keeping all its threads stopped while its memory is scanned. A separate process, the holder, does
 * the stopping, so that the threads go on even if the daemon is stopped or dies. */
#pragma once

#include "base/error.h"
#include "inject/access.h"

enum { HELD_REGISTER_WORDS = 64 };

struct held_thread {
    int32_t tid;
    uint64_t self;        /* what pthread_self returns in the thread; 0 if it is not known */
    uint64_t lowest_used; /* the lowest address in its stack that may hold live data */
    uint64_t registers[HELD_REGISTER_WORDS];
};

typedef void hold_work(const struct held_thread *threads, size_t count, void *context);

/* Only a build with a port of inject/registers.h can stop threads. */
bool hold_is_supported(void);
/* Calls `work` while the threads are stopped. They then go on as if nothing had happened. If this fails after `work`
 * has run, the threads were released too early, and whatever `work` read must be discarded. */
bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error);

struct hold_timing {
    int32_t limit_ms;    /* from the first thread's stop to the last one's release; 0 for none */
    int64_t deadline_ns; /* set before `work` is called: when it must have returned, on CLOCK_MONOTONIC */
    int64_t held_ns;     /* set at the end, after a failure too */
};

/* Like hold_process. The holder keeps to the limit by itself: it gives up if the threads are slow to stop, and releases
 * them if `work` is late. */
bool hold_process_timed(int32_t pid, struct hold_timing *timing, hold_work *work, void *context, struct error *error);

/* The holder is this program, run under HOLDER_NAME with one argument. main must then return what this returns. */
int holder_main(const char *pid);
