#include "tracer/process/sandbox_entry.h"

#include <sys/prctl.h>

#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/session_control.h"
#include "tracer/process/inheritance.h"
#include "tracer/record/record.h"
#include "tracer/system/installed_filters.h"
#include "tracer/system/lock.h"
#include "tracer/transport/transport.h"
#include "tracer/unwind/unwinder.h"
#include "wire/injection.h"

enum { REASON_SIZE = 160 };

EXPORT _Atomic uint32_t memtrack_sandbox;

/* Called with the lock held, while the tracer's calls are still allowed. */
static void step_aside(const char *reason)
{
    memtrack_sandbox = WIRE_SANDBOX_NOT_RECORDING;
    if (!session_is_running())
        return;
    record_problem(WIRE_PROBLEM_STEPPED_ASIDE, 0, 0, reason);
    transport_notify();
    session_stop();
}

/* Filters often allow only some of futex's operations, so each one that the tracer uses is tried. */
static bool allows_futex(const struct sock_fprog *filter)
{
    enum { OPERATION = 1 };
    static const int operations[] = {FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE};
    struct filter_call call = filter_any_call(SYS_futex);

    call.known_arguments = 1 << OPERATION;
    for (size_t index = 0; index < ARRAY_LENGTH(operations); index++) {
        call.data.args[OPERATION] = (uint64_t)operations[index];
        if (filter_judge(filter, &call) != FILTER_ALLOWS)
            return false;
    }
    return true;
}

/* Returns the name of a call that recording cannot do without and that the filter forbids, or NULL. */
static const char *find_missing_call(const struct sock_fprog *filter)
{
    bool is_stream = session.transport == WIRE_TRANSPORT_STREAM;
    const struct {
        const char *name;
        int number;
        bool is_needed;
    } calls[] = {
        {"rt_sigprocmask", SYS_rt_sigprocmask, true},
        {"getpid", SYS_getpid, true},
        {"gettid", SYS_gettid, true},
        {"clock_gettime", SYS_clock_gettime, session.clock != WIRE_CLOCK_TSC},
        {"sendmsg", SYS_sendmsg, is_stream},
        {"recvfrom", SYS_recvfrom, is_stream},
        {"newfstatat", SYS_newfstatat, is_stream},
        {"ppoll", SYS_ppoll, is_stream},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(calls); index++)
        if (calls[index].is_needed && filter_judge_any(filter, calls[index].number) != FILTER_ALLOWS)
            return calls[index].name;
    if (!allows_futex(filter))
        return "futex";
    /* The kernel makes this call for a wait with a timeout, after Ctrl-Z and fg. */
    if (filter_judge_any(filter, SYS_restart_syscall) == FILTER_KILLS)
        return "restart_syscall";
    /* A detach and plain libunwind both make system calls that are not tried on the filters first. */
    return session.attached || unwind_makes_own_calls() ? filter_find_fatal_call(filter) : NULL;
}

/* Called with the lock held. */
static void step_aside_unless_possible(const struct sock_fprog *filter)
{
    static char reason[REASON_SIZE];
    const char *missing = find_missing_call(filter);

    if (missing) {
        char *end = stpcpy(stpcpy(reason, "its seccomp filter forbids "), missing);

        stpcpy(end, ", which the tracer needs; allow that call, or run it without its sandbox");
        step_aside(reason);
    } else if (!filters_have_room(filter)) {
        step_aside("it has more seccomp filters than the tracer can follow");
    }
}

/* Makes a call that installs `filter`. The copy is in use first, so no system call of the tracer's slips by. */
static long install(const struct libc_call *call, const struct sock_fprog *filter, bool reaches_all_threads)
{
    int error_before = errno;
    bool was_running = forks_ensure_session();

    lock_take();
    step_aside_unless_possible(filter);
    struct sock_fprog *copy = filters_add(filter);
    lock_release();
    if (reaches_all_threads && was_running)
        filters_wait_for_calls();
    errno = error_before;
    long result = libc_call_forward(call);
    KEEP_ERRNO;

    if ((int)result == -1) {
        if (copy)
            filters_remove(copy);
        return result;
    }
    if (filter_find_fatal_call(filter) || find_missing_call(filter)) {
        inheritance_barred_by_sandbox = true;
        memtrack_sandbox = session_is_running() ? WIRE_SANDBOX_RECORDING : WIRE_SANDBOX_NOT_RECORDING;
        inheritance_remove_tracer(environ);
    }
    if (session_is_running())
        record_problem(WIRE_PROBLEM_SANDBOX, inheritance_barred_by_sandbox ? EPERM : 0, 0, "");
    return result;
}

static bool can_read_all(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE)
        if (!system_may_be_readable((uintptr_t)start + offset))
            return false;
    return system_may_be_readable((uintptr_t)start + size - sizeof(uint64_t));
}

/* The filter may be invalid: libseccomp probes the kernel with calls that are meant to fail. */
static long install_filter(const struct libc_call *call, const struct sock_fprog *filter, bool reaches_all_threads)
{
    bool is_valid = can_read_all(filter, sizeof *filter) && filter->len && filter->len <= BPF_MAXINSNS &&
                    can_read_all(filter->filter, filter->len * sizeof *filter->filter);

    return is_valid ? install(call, filter, reaches_all_threads) : libc_call_forward(call);
}

static void step_aside_for(const char *reason)
{
    KEEP_ERRNO;

    forks_ensure_session();
    HOLD_LOCK;
    step_aside(reason);
}

/* Strict mode allows too few calls for the tracer, so it counts as a filter that kills for every call. */
static long enter_strict_mode(const struct libc_call *call)
{
    static struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL);

    step_aside_for("it entered seccomp's strict mode; run it without its sandbox to record the rest");
    return install(call, &(struct sock_fprog){1, &kill}, false);
}

long sandbox_run_prctl(const struct libc_call *call)
{
    enum { OPTION, MODE, FILTER };
    const long *arguments = call->arguments;

    if ((int)arguments[OPTION] == PR_SET_SECCOMP && arguments[MODE] == SECCOMP_MODE_STRICT)
        return enter_strict_mode(call);
    if ((int)arguments[OPTION] == PR_SET_SECCOMP && arguments[MODE] == SECCOMP_MODE_FILTER)
        return install_filter(call, (const void *)arguments[FILTER], false);
    /* The tracer cannot fall back on another clock, since clock_gettime reads the TSC too. */
    if ((int)arguments[OPTION] == PR_SET_TSC && (int)arguments[MODE] == PR_TSC_SIGSEGV)
        step_aside_for("it turned off the processor's clock with PR_SET_TSC");
    return libc_call_forward(call);
}

long sandbox_run_seccomp(const struct libc_call *call)
{
    enum { OPERATION, FLAGS, FILTER };
    const long *arguments = call->arguments;

    if ((int)arguments[OPERATION] == SECCOMP_SET_MODE_STRICT && !(int)arguments[FLAGS] && !arguments[FILTER])
        return enter_strict_mode(call);
    if ((int)arguments[OPERATION] == SECCOMP_SET_MODE_FILTER)
        return install_filter(call, (const void *)arguments[FILTER], arguments[FLAGS] & SECCOMP_FILTER_FLAG_TSYNC);
    return libc_call_forward(call);
}
