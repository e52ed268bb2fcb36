/* Stopping all the threads of a process, including those that start meanwhile. */
#pragma once

#include "base/map.h"
#include "inject/tracee.h"

/* Set the first five fields, and zero the rest. */
struct stopped_threads {
    int32_t pid;
    int32_t spared; /* a thread that is left alone, or 0 */
    /* A thread in uninterruptible sleep, as in a vfork or on a dead disk, cannot stop yet, but will before it runs more
     * of the program. This says whether that will do for a thread that would go on at `pc`. NULL accepts any. */
    bool (*may_stay_asleep)(uint64_t pc, const void *context);
    const void *context;
    uint64_t deadline_ns; /* when to give up, on CLOCK_MONOTONIC; 0 for a second from the start */

    VECTOR(struct tracee) tracees; /* one that stayed asleep is TRACEE_RUNNING, and only its stack pointer is known */
    struct map seen;               /* by thread id */
};

bool stopped_threads_stop(struct stopped_threads *threads, struct error *error);
/* Lets the threads go on and frees the lists. This is needed after a failure too. */
void stopped_threads_release(struct stopped_threads *threads);
