#include "inject/stopped_threads.h"

#include "inject/preflight.h"
#include "process/proc.h"

enum { POLL_MS = 2, STOP_TIMEOUT_MS = 1000 };

void stopped_threads_release(struct stopped_threads *threads)
{
    VECTOR_EACH (tracee, &threads->tracees)
        tracee_release(tracee);
    VECTOR_FREE(&threads->tracees);
    map_deinit(&threads->seen);
}

/* Whether the thread has ended, or is in an uninterruptible sleep in which it may stay. The last two fields of
 * /proc/TID/syscall are the stack pointer and the program counter of such a sleeper. */
static bool needs_no_stop(const struct stopped_threads *threads, struct tracee *tracee)
{
    char state = proc_state(tracee->tid);
    AUTO_FREE char *call = state == 'D' ? proc_read(tracee->tid, "syscall", NULL) : NULL;
    char *last = call ? strrchr(call, ' ') : NULL;

    if (!last)
        return !state || state == 'Z';
    *last = '\0';
    const char *before = strrchr(call, ' ');
    registers_set(&tracee->registers, REGISTER_SP, before ? strtoull(before, NULL, 0) : 0);
    return !threads->may_stay_asleep || threads->may_stay_asleep(strtoull(last + 1, NULL, 0), threads->context);
}

static bool await_stop(const struct stopped_threads *threads, struct tracee *tracee)
{
    while (tracee_wait(tracee, deadline_in_ms(POLL_MS)) == TRACEE_RUNNING && !needs_no_stop(threads, tracee))
        if (deadline_has_passed(threads->deadline_ns))
            return false;
    return true;
}

static bool seize_new_threads(struct stopped_threads *threads, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list tids = {0};
    struct tracee tracee;

    proc_list_threads(threads->pid, &tids);
    VECTOR_EACH (tid, &tids) {
        if (*tid == threads->spared || map_get(&threads->seen, (uint32_t)*tid))
            continue;
        if (deadline_has_passed(threads->deadline_ns))
            return error_set(error, "its threads could not all be stopped in time; try again");
        map_put(&threads->seen, (uint32_t)*tid, 1);
        if (tracee_seize(&tracee, *tid))
            *VECTOR_ADD(&threads->tracees) = tracee;
        else if (!needs_no_stop(threads, &tracee) && proc_status_number(*tid, "VmSize"))
            return preflight_explain_denial(threads->pid, error);
    }
    return true;
}

/* A thread may start another until it has stopped, so the threads are listed again until no new one appears. */
bool stopped_threads_stop(struct stopped_threads *threads, struct error *error)
{
    if (!threads->deadline_ns)
        threads->deadline_ns = deadline_in_ms(STOP_TIMEOUT_MS);
    for (size_t known = SIZE_MAX, stopped = 0; known != threads->seen.count;) {
        known = threads->seen.count;
        if (!seize_new_threads(threads, error))
            return false;
        for (; stopped < threads->tracees.count; stopped++)
            if (!await_stop(threads, &threads->tracees.items[stopped]))
                return error_set(error, "its thread %d would not stop; try again", threads->tracees.items[stopped].tid);
    }
    return true;
}
