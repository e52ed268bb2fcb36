#include "inject/x86_64/seccomp.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "process/proc.h"
#include "wire/seccomp_filter.h"

static bool has_only_our_filters(int32_t tid)
{
    return proc_status_number(getpid(), "Seccomp") == SECCOMP_MODE_FILTER &&
           proc_status_number(tid, "Seccomp_filters") <= proc_status_number(getpid(), "Seccomp_filters");
}

bool seccomp_check(const struct tracee *tracee, bool trusted, struct error *error)
{
    if (trusted || proc_status_number(tracee->tid, "Seccomp") != SECCOMP_MODE_FILTER)
        return true;
    AUTO_FREE struct sock_filter *filter = memory_allocate(BPF_MAXINSNS, sizeof *filter);
    for (uintptr_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tracee->tid, (void *)index, filter);

        if (length < 0)
            return errno == ENOENT || has_only_our_filters(tracee->tid) ||
                   error_set(error, "it has a seccomp filter, which might kill it for a system call of the tracer's; "
                                    "attach as root so that the filter can be checked, or pass --trust-seccomp");
        const char *fatal = filter_find_fatal_call(&(struct sock_fprog){(unsigned short)length, filter});
        if (fatal)
            return error_set(error,
                             "its seccomp filter would kill it for calling %s, which the tracer needs; allow that "
                             "call, or run it without its sandbox",
                             fatal);
    }
}
