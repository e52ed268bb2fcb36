/* Stopping one thread with ptrace, and letting it go on as if it had not been stopped.
 *
 * We may be killed at any moment, and the kernel then lets the thread go as it is. So nothing is put off until the
 * release: the thread's registers always lead back to the program, and a signal that it stopped with stays with it.
 *
 * SIGCHLD must be blocked, and not ignored. The watchdog must exist; stopping and waiting feed it. */
#pragma once

#include "inject/registers.h"

enum tracee_state { TRACEE_GONE, TRACEE_RUNNING, TRACEE_STOPPED };

struct tracee {
    int32_t tid;
    enum tracee_state state;
    int signal;              /* the one that it was about to receive when it stopped, or 0 */
    bool in_group_stop;      /* SIGSTOP or the like has stopped the whole process */
    bool at_system_call;     /* it is entering or leaving one, after tracee_run_to_system_call */
    cpu_registers registers; /* valid while it is stopped */
};

/* Asks the thread to stop. Sets errno on failure. */
bool tracee_seize(struct tracee *tracee, int32_t tid);
/* Waits until the thread has stopped or ended, but not past `deadline_ns` of CLOCK_MONOTONIC. */
enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline_ns);
/* ptrace can only release a stopped thread. One that has not stopped yet is kept as a straggler, for a later wait. */
void tracee_release(struct tracee *tracee);
/* Call this after the last release. Pauses the watchdog, unless a straggler is left that only our exit can free. */
void tracee_await_stragglers(void);

bool tracee_set_registers(struct tracee *tracee, const cpu_registers *registers);
/* Delivers the thread's signal, and lets it run until it enters or leaves a system call, or gets another signal. */
void tracee_run_to_system_call(struct tracee *tracee);
/* Moves from a system call stop to a stop like the first, where the kernel can restart a call. No code runs. */
void tracee_run_to_plain_stop(struct tracee *tracee);

/* Whether the stop woke the thread from a system call, which it will make again. */
bool tracee_was_asleep(const struct tracee *tracee);
/* The registers with which a thread that stopped with `registers` would run its next instruction, if no signal came. */
cpu_registers tracee_next_registers(const cpu_registers *registers);

uint64_t deadline_in_ms(int ms);
bool deadline_has_passed(uint64_t deadline_ns);
