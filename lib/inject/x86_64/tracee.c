#include "inject/x86_64/tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "wire/clock.h"

/* What an interrupted system call returns inside the kernel. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR = 513, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum { NS_PER_MS = 1000000, POLL_NS = NS_PER_MS, EVENT_SHIFT = 16 };

uint64_t deadline_in_ms(int ms)
{
    return wire_monotonic_ns() + (uint64_t)ms * NS_PER_MS;
}

bool deadline_has_passed(uint64_t deadline_ns)
{
    return wire_monotonic_ns() >= deadline_ns;
}

bool tracee_seize(struct tracee *tracee, int32_t tid)
{
    *tracee = (struct tracee){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return false;
    tracee->state = TRACEE_RUNNING;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    return true;
}

/* A stop alone gives EINTR in epoll_wait, sigtimedwait and a recv with a timeout. With this code the kernel makes the
 * call again, unless a handler runs, which would have interrupted it anyway. A close has done its work regardless. */
static void hide_interruption(struct user_regs_struct *registers)
{
    if ((long)registers->orig_rax >= 0 && (long)registers->rax == -EINTR && registers->orig_rax != SYS_close)
        registers->rax = (unsigned long long)-ERESTARTNOHAND;
}

static void note_status(struct tracee *tracee, int status)
{
    bool is_event = status >> EVENT_SHIFT;

    tracee->state = TRACEE_GONE;
    if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) != 0)
        return;
    tracee->state = TRACEE_STOPPED;
    tracee->signal = is_event ? 0 : WSTOPSIG(status);
    tracee->in_group_stop = is_event && WSTOPSIG(status) != SIGTRAP;
    hide_interruption(&tracee->registers);
}

enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline_ns)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    while (tracee->state == TRACEE_RUNNING) {
        int status = 0;
        pid_t found = waitpid(tracee->tid, &status, __WALL | WNOHANG);

        if (found != 0)
            note_status(tracee, status);
        else if (deadline_has_passed(deadline_ns))
            break;
        else
            sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = POLL_NS});
    }
    return tracee->state;
}

void tracee_release(struct tracee *tracee)
{
    if (tracee_wait(tracee, 0) != TRACEE_STOPPED)
        return;
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (void *)(intptr_t)tracee->signal);
    tracee->state = TRACEE_GONE;
}

/* ERESTARTNOINTR is no sleep: a fork gives it when the stop comes first, and has all the allocator's locks by then. */
bool tracee_was_asleep(const struct tracee *tracee)
{
    long result = (long)tracee->registers.rax;

    return (long)tracee->registers.orig_rax >= 0 && result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK &&
           result != -ERESTARTNOINTR;
}
