#include "inject/tracee.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/constants.h"
#include "inject/partial_io.h"
#include "inject/watchdog.h"
#include "process/proc.h"
#include "wire/clock.h"

/* What an interrupted system call returns inside the kernel. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR = 513, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum {
    POLL_NS = NS_PER_MS,
    SPIN_NS = 100000,
    STRAGGLER_TIMEOUT_MS = 1000,
    EVENT_SHIFT = 8,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

static VECTOR(struct tracee) stragglers;

uint64_t deadline_in_ms(int ms)
{
    return wire_monotonic_ns() + (uint64_t)ms * NS_PER_MS;
}

bool deadline_has_passed(uint64_t deadline_ns)
{
    return wire_monotonic_ns() >= deadline_ns;
}

static void forget_straggler(size_t index)
{
    stragglers.count--;
    stragglers.items[index] = stragglers.items[stragglers.count];
}

bool tracee_seize(struct tracee *tracee, int32_t tid)
{
    watchdog_feed();
    for (size_t index = 0; index < stragglers.count; index++) {
        if (stragglers.items[index].tid == tid) {
            *tracee = stragglers.items[index];
            forget_straggler(index);
            return true;
        }
    }
    *tracee = (struct tracee){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, (void *)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    tracee->state = TRACEE_RUNNING;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    return true;
}

bool tracee_set_registers(struct tracee *tracee, const cpu_registers *registers)
{
    tracee->registers = *registers;
    return registers_write(tracee->tid, registers);
}

/* A stop alone gives EINTR in epoll_wait, sigtimedwait and a recv with a timeout, and cuts a transfer short. With
 * ERESTARTNOHAND the kernel makes the call again, unless a handler runs, which would have interrupted it anyway.
 * An interrupted close has already closed its descriptor, and must not be made again. */
static void hide_interruption(struct tracee *tracee)
{
    cpu_registers registers = tracee->registers;
    struct system_call call = registers_get_system_call(&registers);

    if (!registers_are_leaving_system_call(&registers))
        return;
    if ((call.result == -EINTR && call.number != SYS_close) ||
        (call.result > 0 && partial_io_continue(tracee->tid, &registers))) {
        registers_set(&registers, REGISTER_CALL_RESULT, (uint64_t)-ERESTARTNOHAND);
        tracee_set_registers(tracee, &registers);
    }
}

static void note_stop(struct tracee *tracee, int status)
{
    bool is_event = status >> EVENT_SHIFT;

    /* If this fails, the thread has just been killed, and its end is still to be reported. */
    if (!registers_read(tracee->tid, &tracee->registers))
        return;
    tracee->state = TRACEE_STOPPED;
    tracee->at_system_call = status == SYSTEM_CALL_STOP;
    tracee->signal = is_event || tracee->at_system_call ? 0 : status;
    tracee->in_group_stop = is_event && (uint8_t)status != SIGTRAP;
    if (!tracee->at_system_call)
        hide_interruption(tracee);
}

/* Without WNOWAIT, the kernel would drop the thread's signal if we died. */
static void poll_state(struct tracee *tracee)
{
    siginfo_t change = {0};

    if (waitid(P_PID, (id_t)tracee->tid, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
        tracee->state = TRACEE_GONE;
    } else if (change.si_pid && change.si_code == CLD_TRAPPED) {
        note_stop(tracee, change.si_status);
    } else if (change.si_pid) {
        waitpid(tracee->tid, NULL, WNOHANG | __WALL);
        tracee->state = TRACEE_GONE;
    }
}

static void detach(struct tracee *tracee)
{
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (void *)(intptr_t)tracee->signal);
    tracee->state = TRACEE_GONE;
}

/* A straggler may have stopped with a lock that the thread we wait for needs. */
static void release_stragglers(void)
{
    for (size_t left = stragglers.count; left > 0; left--) {
        struct tracee *straggler = &stragglers.items[left - 1];

        poll_state(straggler);
        if (straggler->state == TRACEE_STOPPED)
            detach(straggler);
        if (straggler->state == TRACEE_GONE)
            forget_straggler(left - 1);
    }
}

static void await_change(void)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    watchdog_feed();
    sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = POLL_NS});
    release_stragglers();
}

enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline_ns)
{
    /* A borrowed thread stops twice in each of hundreds of system calls. Sleeping for each would take far longer. */
    uint64_t sleep_from_ns = wire_monotonic_ns() + SPIN_NS;

    while (tracee->state == TRACEE_RUNNING) {
        poll_state(tracee);
        if (tracee->state != TRACEE_RUNNING || deadline_has_passed(deadline_ns))
            break;
        if (deadline_has_passed(sleep_from_ns)) {
            await_change();
        } else {
            watchdog_feed();
            sched_yield();
        }
    }
    return tracee->state;
}

void tracee_release(struct tracee *tracee)
{
    if (tracee_wait(tracee, 0) == TRACEE_STOPPED)
        detach(tracee);
    else if (tracee->state == TRACEE_RUNNING)
        *VECTOR_ADD(&stragglers) = *tracee;
    tracee->state = TRACEE_GONE;
}

/* Our request to stop has woken such a straggler from its system call. We must stay to hide the interruption. */
static bool is_a_straggler_about_to_stop(void)
{
    VECTOR_EACH (straggler, &stragglers) {
        char state = proc_state(straggler->tid);

        if (state == 'R' || state == 't')
            return true;
    }
    return false;
}

void tracee_await_stragglers(void)
{
    uint64_t deadline_ns = deadline_in_ms(STRAGGLER_TIMEOUT_MS);

    while (is_a_straggler_about_to_stop() && !deadline_has_passed(deadline_ns))
        await_change();
    if (!stragglers.count)
        watchdog_pause();
}

void tracee_run_to_system_call(struct tracee *tracee)
{
    tracee->state = TRACEE_RUNNING;
    ptrace(PTRACE_SYSCALL, tracee->tid, NULL, (void *)(intptr_t)tracee->signal);
}

void tracee_run_to_plain_stop(struct tracee *tracee)
{
    tracee->state = TRACEE_RUNNING;
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
}

static bool will_restart(const struct system_call *call)
{
    return call->number >= 0 && call->result <= -ERESTARTSYS && call->result >= -ERESTART_RESTARTBLOCK;
}

/* ERESTARTNOINTR is not a sleep: fork gives it if the stop comes first, and holds the allocator's locks by then. */
bool tracee_was_asleep(const struct tracee *tracee)
{
    struct system_call call = registers_get_system_call(&tracee->registers);

    return will_restart(&call) && call.result != -ERESTARTNOINTR;
}

cpu_registers tracee_next_registers(const cpu_registers *registers)
{
    struct system_call call = registers_get_system_call(registers);
    cpu_registers next = *registers;

    if (!will_restart(&call))
        return next;
    if (call.result == -ERESTART_RESTARTBLOCK)
        call.number = SYS_restart_syscall;
    registers_start_system_call(&next, registers_get(registers, REGISTER_PC), &call);
    return next;
}
