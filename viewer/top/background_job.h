/* Work that runs on a thread of its own, so that keys never wait for it. One thread starts it and collects its result.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

struct background_job {
    bool is_running;
    pthread_t thread;
};

/* Starts `work` if the job is idle, or else checks on it. Returns true, with the result, once the work has finished. If
 * no thread can be made, the work is done at once. The thread blocks all signals, which are for the terminal's thread.
 */
static inline bool background_job_poll(struct background_job *job, void *(*work)(void *), void *context, void **result)
{
    sigset_t all;
    sigset_t previous;

    if (job->is_running) {
        job->is_running = pthread_tryjoin_np(job->thread, result) != 0;
        return !job->is_running;
    }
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
