/* Work that is repeated on a thread of its own, so that keys never wait for it. Only the main thread calls these. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/compiler.h"

struct background_job {
    int64_t due_ms; /* when the next run may start, by CLOCK_MONOTONIC */
    bool is_running;
    pthread_t thread;
};

/* Starts `work` if it is due, or checks on it if it is running. Returns true, with the result, once it has finished.
 * If no thread can be made, the work is done at once. The thread blocks all signals, which are for the main thread. */
static inline bool background_job_poll(struct background_job *job, void *(*work)(void *), void *context, void **result)
{
    sigset_t all;
    sigset_t previous;

    if (job->is_running) {
        job->is_running = pthread_tryjoin_np(job->thread, result) != 0;
        return !job->is_running;
    }
    if (clock_ms(CLOCK_MONOTONIC) < job->due_ms)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    job->is_running = pthread_create(&job->thread, NULL, work, context) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!job->is_running)
        *result = work(context);
    return !job->is_running;
}

/* Waits for running work, and returns its result. Returns NULL if the job is idle. */
static inline void *background_job_finish(struct background_job *job)
{
    void *result = NULL;

    return job->is_running && pthread_join(job->thread, &result) == 0 ? result : NULL;
}

/* How long until the job should be polled, at most `limit_ms`. A running job is polled every `busy_ms`. */
static inline int background_job_wait_ms(const struct background_job *job, int busy_ms, int limit_ms)
{
    int64_t wait_ms = job->is_running ? busy_ms : MAX(job->due_ms - clock_ms(CLOCK_MONOTONIC), 0);

    return (int)MIN(wait_ms, limit_ms);
}
