#include "inject/thread_search.h"

#include <errno.h>

#include "inject/preflight.h"
#include "inject/safe_point.h"
#include "process/proc.h"

enum {
    SEARCH_TIMEOUT_MS = 3000,
    STOP_TIMEOUT_MS = 200,
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 2000,
    LOCK_TIMEOUT_MS = 10,
    LOCK_PAUSE_US = 500,
    LOADER_PAUSE_US = 20000,
};

enum attempt { ATTEMPT_DONE, ATTEMPT_RETRY, ATTEMPT_HOPELESS };

/* A thread in uninterruptible sleep would not stop, and one that has ended cannot. A straggler may have stopped. */
static bool can_stop(int32_t tid)
{
    char state = proc_state(tid);

    return state == 'R' || state == 'S' || state == 't';
}

/* Stops the threads one by one, each for a moment, and leaves the first that is at a safe point stopped. */
static enum attempt stop_safe_thread(const struct target *target, struct tracee *tracee, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    proc_list_threads(target->pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (!can_stop(*tid))
            continue;
        if (!tracee_seize(tracee, *tid)) {
            if (errno != EPERM || !can_stop(*tid))
                continue;
            preflight_explain_denial(target->pid, error);
            return ATTEMPT_HOPELESS;
        }
        enum tracee_state state = tracee_wait(tracee, deadline_in_ms(STOP_TIMEOUT_MS));
        if (state == TRACEE_STOPPED && thread_is_at_safe_point(target, tracee))
            return ATTEMPT_DONE;
        tracee_release(tracee);
    }
    if (!preflight_check(target->pid, error))
        return ATTEMPT_HOPELESS;
    error_set(error, "there was no safe moment: every thread stayed inside the allocator, the loader or libc, or "
                     "could not be stopped; try again when it is doing something else");
    return ATTEMPT_RETRY;
}

/* The thread never waits for the lock itself: if we died meanwhile, nobody could end that wait. */
static bool lock_is_free(struct borrowed_thread *thread, uint64_t function, uint64_t argument)
{
    uint64_t deadline_ns = deadline_in_ms(LOCK_TIMEOUT_MS);

    while (function && !borrowed_thread_try_call(thread, function, (call_arguments){argument, thread->scratch})) {
        if (thread->failed || deadline_has_passed(deadline_ns))
            return false;
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

/* Another thread may hold one of the loader's two locks for long, even while it waits for the borrowed thread. dladdr
 * takes the first lock and dl_iterate_phdr the second. __errno_location is a harmless callback that ends the walk. */
static bool loader_is_free(struct borrowed_thread *thread)
{
    return lock_is_free(thread, thread->functions.dladdr, 0) &&
           lock_is_free(thread, thread->functions.dl_iterate_phdr, thread->functions.errno_location);
}

static enum attempt try_to_borrow(struct borrowed_thread *thread, bool trusts_seccomp, struct error *error)
{
    enum attempt attempt = stop_safe_thread(thread->target, &thread->tracee, error);

    if (attempt != ATTEMPT_DONE)
        return attempt;
    if (!trusts_seccomp && !preflight_check_seccomp(thread->tracee.tid, error)) {
        tracee_release(&thread->tracee);
        return ATTEMPT_HOPELESS;
    }
    enum borrow_result start = borrowed_thread_begin(thread, error);
    if (start == BORROW_STARTED && loader_is_free(thread))
        return ATTEMPT_DONE;
    borrowed_thread_end(thread);
    if (start == BORROW_NO_MEMORY)
        return ATTEMPT_HOPELESS;
    if (start == BORROW_STARTED) {
        error_set(error, "there was no safe moment: one of its threads stayed inside the loader; try again later");
        usleep(LOADER_PAUSE_US);
    }
    return ATTEMPT_RETRY;
}

bool thread_search_borrow(struct borrowed_thread *thread, const struct target *target, bool trusts_seccomp,
                          struct error *error)
{
    struct libc_functions functions = {
        .syscall = target_find_export(target, MODULE_LIBC, "syscall"),
        .errno_location = target_find_export(target, MODULE_LIBC, "__errno_location"),
        .dladdr = target_find_export(target, MODULE_LIBC, "dladdr"),
        .dl_iterate_phdr = target_find_export(target, MODULE_LIBC, "dl_iterate_phdr"),
        .dlerror = target_find_export(target, MODULE_LIBC, "dlerror"),
        .dlopen = target_find_export(target, MODULE_LIBC, "dlopen"),
    };
    uint64_t deadline_ns = deadline_in_ms(SEARCH_TIMEOUT_MS);

    /* Before glibc 2.34, a process without libdl has only libc's internal versions of these. */
    if (!functions.dladdr)
        functions.dladdr = target_find_export(target, MODULE_LIBC, "_dl_addr");
    if (!functions.dlopen)
        functions.dlopen = target_find_export(target, MODULE_LIBC, "__libc_dlopen_mode");
    if (!functions.syscall || !functions.errno_location || !functions.dlopen)
        return error_set(error, "its libc lacks dlopen; start it with 'memtrackd run' instead");
    for (useconds_t pause_us = FIRST_PAUSE_US;; pause_us++) {
        *thread = (struct borrowed_thread){.target = target, .functions = functions};
        enum attempt attempt = try_to_borrow(thread, trusts_seccomp, error);

        if (attempt != ATTEMPT_RETRY || deadline_has_passed(deadline_ns) || target_is_stale(target))
            return attempt == ATTEMPT_DONE;
        usleep(MIN(pause_us, LONGEST_PAUSE_US));
    }
}
