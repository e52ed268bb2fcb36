#include "inject/x86_64/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "process/proc.h"

#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }

/* All that the injector and the tracer call in the process. */
static const struct {
    const char *name;
    int number;
} needed_calls[] = {
    CALL(close),        CALL(connect),     CALL(faccessat),  CALL(fcntl),          CALL(ftruncate),  CALL(futex),
    CALL(getcwd),       CALL(getpid),      CALL(getppid),    CALL(getsockopt),     CALL(gettid),     CALL(madvise),
    CALL(memfd_create), CALL(mmap),        CALL(mprotect),   CALL(munmap),         CALL(newfstatat), CALL(openat),
    CALL(ppoll),        CALL(prctl),       CALL(pread64),    CALL(prlimit64),      CALL(read),       CALL(readlinkat),
    CALL(recvfrom),     CALL(sched_yield), CALL(sendmsg),    CALL(rt_sigprocmask), CALL(sendto),     CALL(setsockopt),
    CALL(sigaltstack),  CALL(socket),      CALL(socketpair), CALL(tgkill),         CALL(unlinkat),   CALL(write),
};

static bool is_taken(uint16_t code, uint32_t value, uint32_t constant)
{
    switch (BPF_OP(code)) {
    case BPF_JEQ:
        return value == constant;
    case BPF_JGT:
        return value > constant;
    case BPF_JGE:
        return value >= constant;
    default:
        return value & constant;
    }
}

/* Runs a filter on a call whose arguments are all 0. An instruction that no common filter has counts as a kill. */
static uint32_t run_filter(const struct sock_filter *filter, size_t length, int number)
{
    const struct seccomp_data call = {.nr = number, .arch = AUDIT_ARCH_X86_64};
    uint32_t value = 0;

    for (const struct sock_filter *step = filter; step < filter + length; step++) {
        if (step->code == (BPF_RET | BPF_K))
            return step->k;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k <= sizeof call - sizeof value)
            memcpy(&value, (const char *)&call + step->k, sizeof value);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            step += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
            step += is_taken(step->code, value, step->k) ? step->jt : step->jf;
        else
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static const char *find_fatal_call(const struct sock_filter *filter, size_t length)
{
    for (size_t index = 0; index < ARRAY_LENGTH(needed_calls); index++) {
        uint32_t action = run_filter(filter, length, needed_calls[index].number) & SECCOMP_RET_ACTION_FULL;

        if (action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP)
            return needed_calls[index].name;
    }
    return NULL;
}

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
        const char *fatal = find_fatal_call(filter, (size_t)length);
        if (fatal)
            return error_set(error,
                             "its seccomp filter would kill it for calling %s, which the tracer needs; allow that "
                             "call, or run it without its sandbox",
                             fatal);
    }
}
