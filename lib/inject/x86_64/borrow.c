#include "inject/x86_64/borrow.h"

#include "inject/x86_64/safe_moment.h"
#include "inject/x86_64/seccomp.h"

enum {
    MOMENT_TIMEOUT_MS = 3000,
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 2000,
    LOCK_TIMEOUT_MS = 10,
    LOCK_PAUSE_US = 500,
    LOADER_PAUSE_US = 20000,
};

/* The thread never waits for the lock itself: if we died meanwhile, nobody could end that wait. */
static bool lock_is_free(struct loan *loan, uint64_t function, uint64_t argument)
{
    uint64_t deadline_ns = deadline_in_ms(LOCK_TIMEOUT_MS);

    while (function && !loan_try_call(loan, function, (loan_arguments){argument, loan->scratch})) {
        if (loan->failed || deadline_has_passed(deadline_ns))
            return false;
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

/* Another thread may hold one of the loader's two locks for long, even while it waits for this one. As a callback,
 * __errno_location does nothing and ends the iteration. */
static bool loader_is_free(struct loan *loan)
{
    return lock_is_free(loan, loan->functions.dladdr, 0) &&
           lock_is_free(loan, loan->functions.dl_iterate_phdr, loan->functions.errno_location);
}

static enum moment try_to_borrow(struct loan *loan, bool trusts_seccomp, struct error *error)
{
    enum moment moment = safe_moment_find(loan->target, &loan->tracee, error);

    if (moment != MOMENT_FOUND)
        return moment;
    if (!seccomp_check(&loan->tracee, trusts_seccomp, error)) {
        tracee_release(&loan->tracee);
        return MOMENT_NEVER;
    }
    enum loan_start start = loan_begin(loan, error);
    if (start == LOAN_STARTED && loader_is_free(loan))
        return MOMENT_FOUND;
    loan_end(loan);
    if (start == LOAN_NO_MEMORY)
        return MOMENT_NEVER;
    if (start == LOAN_STARTED) {
        error_set(error, "there was no safe moment: one of its threads stayed inside the loader; try again later");
        usleep(LOADER_PAUSE_US);
    }
    return MOMENT_NOT_YET;
}

bool borrow_thread(struct loan *loan, const struct target *target, bool trusts_seccomp, struct error *error)
{
    struct loan_functions functions = {
        .syscall = target_find_function(target, MODULE_LIBC, "syscall"),
        .errno_location = target_find_function(target, MODULE_LIBC, "__errno_location"),
        .dladdr = target_find_function(target, MODULE_LIBC, "dladdr"),
        .dl_iterate_phdr = target_find_function(target, MODULE_LIBC, "dl_iterate_phdr"),
        .dlerror = target_find_function(target, MODULE_LIBC, "dlerror"),
        .dlopen = target_find_function(target, MODULE_LIBC, "dlopen"),
    };
    uint64_t deadline_ns = deadline_in_ms(MOMENT_TIMEOUT_MS);

    /* For a process with an old glibc and no libdl. */
    if (!functions.dladdr)
        functions.dladdr = target_find_function(target, MODULE_LIBC, "_dl_addr");
    if (!functions.dlopen)
        functions.dlopen = target_find_function(target, MODULE_LIBC, "__libc_dlopen_mode");
    if (!functions.syscall || !functions.errno_location || !functions.dlopen)
        return error_set(error, "its libc lacks dlopen; start it with 'memtrackd run' instead");
    for (useconds_t pause_us = FIRST_PAUSE_US;; pause_us += pause_us < LONGEST_PAUSE_US) {
        *loan = (struct loan){.target = target, .functions = functions};
        enum moment moment = try_to_borrow(loan, trusts_seccomp, error);

        if (moment != MOMENT_NOT_YET || deadline_has_passed(deadline_ns) || target_is_stale(target))
            return moment == MOMENT_FOUND;
        usleep(pause_us);
    }
}
