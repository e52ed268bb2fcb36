#include "inject/x86_64/loan.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "inject/x86_64/safe_moment.h"
#include "inject/x86_64/seccomp.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum {
    RED_ZONE = 128,
    STACK_ALIGNMENT = 16,
    STACK_SIZE = 1 << 18,
    VECTOR_STATE_SIZE = 1 << 16,
    DIRECTION_FLAG = 1 << 10,
    /* glibc has each thread change its own user id, and the one that asked holds a lock that dlopen needs. */
    SIGSETXID = 33,
    MOMENT_PATIENCE_MS = 3000,
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 2000,
    LOADER_PATIENCE_MS = 10,
    LOADER_PAUSE_US = 20000,
};

/* The kernel answers a fault whose signal is blocked by resetting the program's handler. */
static const uint64_t blocked_signals =
    ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSETXID));

/* The function returns to address 0, and the fault stops the thread. */
static bool start_call(struct loan *loan, uint64_t function, const uint64_t *arguments)
{
    struct user_regs_struct registers = loan->registers;
    uint64_t pushed[] = {0, arguments[WIRE_REGISTER_ARGUMENTS]};

    registers.rsp = (loan->stack & ~(uint64_t)(STACK_ALIGNMENT - 1)) - STACK_ALIGNMENT - sizeof(uint64_t);
    registers.rip = function;
    registers.rax = 0;
    registers.orig_rax = (unsigned long long)-1;
    registers.eflags &= ~(unsigned long long)DIRECTION_FLAG;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.rcx = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    return !loan->failed && target_write(loan->target, registers.rsp, pushed, sizeof pushed) &&
           ptrace(PTRACE_SETREGS, loan->tracee.tid, NULL, &registers) == 0;
}

static void resume(struct loan *loan, int signal)
{
    loan->tracee.state = TRACEE_RUNNING;
    ptrace(PTRACE_CONT, loan->tracee.tid, NULL, (void *)(intptr_t)signal);
}

/* Returns whether the function has returned. If not, it crashed, the process ended, or the thread is still running. */
static bool await_return(struct loan *loan, uint64_t deadline_ns)
{
    struct tracee *tracee = &loan->tracee;

    while (tracee_wait(tracee, deadline_ns) == TRACEE_STOPPED) {
        if (tracee->signal && tracee->signal != SIGSETXID && tracee->signal != SIGSTOP)
            return tracee->signal == SIGSEGV && tracee->registers.rip == 0;
        loan->stop_is_owed |= tracee->signal == SIGSTOP;
        resume(loan, tracee->signal == SIGSETXID ? SIGSETXID : 0);
    }
    return false;
}

int64_t loan_call(struct loan *loan, uint64_t function, const uint64_t arguments[WIRE_REGISTER_ARGUMENTS + 1])
{
    loan->failed = !start_call(loan, function, arguments);
    if (!loan->failed) {
        resume(loan, 0);
        loan->failed = !await_return(loan, UINT64_MAX);
    }
    return loan->failed ? -1 : (int64_t)loan->tracee.registers.rax;
}

int loan_errno(const struct loan *loan)
{
    int value = ESRCH;

    if (!loan->failed)
        target_read(loan->target, loan->errno_address, &value, sizeof value);
    return value;
}

uint64_t loan_put_text(struct loan *loan, const char *text)
{
    loan->failed |=
        strlen(text) >= LOAN_SCRATCH_SIZE || !target_write(loan->target, loan->scratch, text, strlen(text) + 1);
    return loan->scratch;
}

static bool save_state(struct loan *loan)
{
    int32_t tid = loan->tracee.tid;

    VECTOR_RESERVE(&loan->vector_state, VECTOR_STATE_SIZE);
    struct iovec state = {loan->vector_state.items, VECTOR_STATE_SIZE};
    if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_X86_XSTATE, &state) != 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof loan->signal_mask, &loan->signal_mask) != 0)
        return false;
    loan->vector_state.count = state.iov_len;
    loan->registers = loan->tracee.registers;
    return ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof blocked_signals, &blocked_signals) == 0;
}

/* The thread's own stack may be nearly full, so it serves only for two calls that need none. */
static bool set_up(struct loan *loan)
{
    loan->stack = loan->registers.rsp - RED_ZONE;
    int64_t errno_address = LOAN_CALL(loan, loan->functions.errno_location, 0);
    if (loan->failed || !target_read(loan->target, (uint64_t)errno_address, &loan->saved_errno, sizeof(int)))
        return false;
    loan->errno_address = (uint64_t)errno_address;
    int64_t memory = LOAN_SYSCALL(loan, SYS_mmap, 0, STACK_SIZE + LOAN_SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0);
    if (memory == -1)
        return false;
    loan->stack = loan->scratch = (uint64_t)memory + STACK_SIZE;
    return true;
}

/* `function` takes one lock and does nothing else, so it can be abandoned while it sleeps, which dlopen cannot. */
static bool lock_is_free(struct loan *loan, uint64_t function, uint64_t argument)
{
    struct tracee *tracee = &loan->tracee;

    if (!function)
        return true;
    if (!start_call(loan, function, (uint64_t[WIRE_REGISTER_ARGUMENTS + 1]){argument, loan->scratch}))
        return false;
    for (resume(loan, 0); !await_return(loan, deadline_in_ms(LOADER_PATIENCE_MS));) {
        if (tracee->state != TRACEE_RUNNING)
            return false;
        ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
        if (tracee_wait(tracee, UINT64_MAX) != TRACEE_STOPPED || tracee_was_asleep(tracee))
            return false;
        if (tracee->registers.rip == 0 && tracee->signal == SIGSEGV)
            break;
        loan->stop_is_owed |= tracee->signal == SIGSTOP;
        resume(loan, tracee->signal == SIGSETXID ? SIGSETXID : 0);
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

void loan_end(struct loan *loan)
{
    struct tracee *tracee = &loan->tracee;
    struct iovec state = {loan->vector_state.items, loan->vector_state.count};

    if (tracee->state == TRACEE_STOPPED) {
        loan->failed = false;
        loan->stack = loan->registers.rsp - RED_ZONE;
        if (loan->scratch)
            LOAN_SYSCALL(loan, SYS_munmap, loan->scratch - STACK_SIZE, STACK_SIZE + LOAN_SCRATCH_SIZE);
        if (loan->errno_address)
            target_write(loan->target, loan->errno_address, &loan->saved_errno, sizeof(int));
        ptrace(PTRACE_SETREGSET, tracee->tid, (void *)NT_X86_XSTATE, &state);
        ptrace(PTRACE_SETSIGMASK, tracee->tid, (void *)sizeof loan->signal_mask, &loan->signal_mask);
        tracee->registers = loan->registers;
        tracee->signal = loan->stop_is_owed ? SIGSTOP : 0;
        tracee_release(tracee);
    }
    buffer_deinit(&loan->vector_state);
}

static enum moment try_to_borrow(struct loan *loan, bool trusts_seccomp, struct error *error)
{
    enum moment moment = safe_moment_find(loan->target, &loan->tracee, error);

    if (moment != MOMENT_FOUND)
        return moment;
    if (!seccomp_check(&loan->tracee, trusts_seccomp, error)) {
        moment = MOMENT_NEVER;
    } else if (!save_state(loan)) {
        error_set(error, "its registers cannot be read: %s; try again", strerror(errno));
        moment = MOMENT_NOT_YET;
    }
    if (moment != MOMENT_FOUND) {
        tracee_release(&loan->tracee);
        buffer_deinit(&loan->vector_state);
        return moment;
    }
    if (!set_up(loan)) {
        bool is_refused = !loan->failed;

        error_set(error, "it cannot map memory for the tracer: %s; raise its limits", strerror(loan_errno(loan)));
        loan_end(loan);
        return is_refused ? MOMENT_NEVER : MOMENT_NOT_YET;
    }
    if (loader_is_free(loan))
        return MOMENT_FOUND;
    error_set(error, "there was no safe moment: one of its threads stayed inside the loader; try again later");
    loan_end(loan);
    usleep(LOADER_PAUSE_US);
    return MOMENT_NOT_YET;
}

bool loan_target_is_stale(const struct target *target)
{
    char byte = 0;

    return !target_read(target, target_find_module(target, MODULE_LIBC)->start, &byte, sizeof byte);
}

bool loan_begin(struct loan *loan, const struct target *target, bool trusts_seccomp, struct error *error)
{
    struct loan_functions functions = {
        .syscall = target_find_function(target, MODULE_LIBC, "syscall"),
        .errno_location = target_find_function(target, MODULE_LIBC, "__errno_location"),
        .dladdr = target_find_function(target, MODULE_LIBC, "dladdr"),
        .dl_iterate_phdr = target_find_function(target, MODULE_LIBC, "dl_iterate_phdr"),
        .dlerror = target_find_function(target, MODULE_LIBC, "dlerror"),
        .dlopen = target_find_function(target, MODULE_LIBC, "dlopen"),
    };
    uint64_t deadline_ns = deadline_in_ms(MOMENT_PATIENCE_MS);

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

        if (moment != MOMENT_NOT_YET || deadline_has_passed(deadline_ns) || loan_target_is_stale(target))
            return moment == MOMENT_FOUND;
        usleep(pause_us);
    }
}
