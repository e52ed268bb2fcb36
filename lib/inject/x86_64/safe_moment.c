#include "inject/x86_64/safe_moment.h"

#include <errno.h>

#include "inject/x86_64/obstacles.h"
#include "inject/x86_64/safe_stack.h"
#include "process/proc.h"

enum { STOP_TIMEOUT_MS = 200 };

/* A thread in uninterruptible sleep would not stop, and one that has ended cannot. A straggler of ours may
 * have stopped already. */
static bool can_stop(int32_t tid)
{
    AUTO_FREE char *state = proc_status(tid, "State");

    return state && (*state == 'R' || *state == 'S' || *state == 't');
}

enum moment safe_moment_find(const struct target *target, struct tracee *tracee, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    proc_list_threads(target->pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (!can_stop(*tid))
            continue;
        if (!tracee_seize(tracee, *tid)) {
            if (errno != EPERM || !can_stop(*tid))
                continue;
            obstacles_explain_denial(target->pid, error);
            return MOMENT_NEVER;
        }
        enum tracee_state state = tracee_wait(tracee, deadline_in_ms(STOP_TIMEOUT_MS));
        if (state == TRACEE_STOPPED && thread_is_safe(target, tracee))
            return MOMENT_FOUND;
        tracee_release(tracee);
    }
    if (!obstacles_check(target->pid, error))
        return MOMENT_NEVER;
    error_set(error, "there was no safe moment: every thread stayed inside the allocator, the loader or libc, or "
                     "could not be stopped; try again when it is doing something else");
    return MOMENT_NOT_YET;
}
