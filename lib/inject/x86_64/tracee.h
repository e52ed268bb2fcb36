/* Stopping one thread with ptrace, and letting it go on as if it had not been stopped.
 *
 * We may be killed at any moment, and the kernel then lets the thread go as it is. So nothing is put off until the
 * release: its registers always lead back to the program, and a signal that it has stopped with stays with it.
 *
 * SIGCHLD must be blocked, and not ignored. The watchdog must exist; stopping and waiting feed it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

enum tracee_state { TRACEE_GONE, TRACEE_RUNNING, TRACEE_STOPPED };

struct tracee {
    int32_t tid;
    enum tracee_state state;
    int signal;                        /* that it was about to receive when it stopped, or 0 */
    bool in_group_stop;                /* SIGSTOP or the like has stopped the whole process */
    bool at_system_call;               /* it is entering or leaving one, after tracee_run_to_system_call */
    struct user_regs_struct registers; /* while it is stopped */
};

/* Asks the thread to stop. Sets errno on failure. */
bool tracee_seize(struct tracee *tracee, int32_t tid);
/* Waits until it has stopped or gone, but not past `deadline_ns` of CLOCK_MONOTONIC. */
enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline_ns);
/* A thread that has not stopped yet becomes a straggler. Any later wait releases it, once it has. */
void tracee_release(struct tracee *tracee);
/* Call this after the last release. The watchdog is paused unless a straggler is left, which our end will let go. */
void tracee_await_stragglers(void);

bool tracee_set_registers(struct tracee *tracee, const struct user_regs_struct *registers);
/* It takes its signal, and runs until it next enters or leaves a system call, or gets another. */
void tracee_run_to_system_call(struct tracee *tracee);
/* From a system call, it goes on to a stop like its first, where the kernel can restart a call. It runs no code. */
void tracee_run_to_plain_stop(struct tracee *tracee);

/* Whether the stop woke it from a system call, which it will make again. */
bool tracee_was_asleep(const struct tracee *tracee);
/* The registers with which it would run its next instruction, if no signal came. */
struct user_regs_struct tracee_next_registers(const struct tracee *tracee);

uint64_t deadline_in_ms(int ms);
bool deadline_has_passed(uint64_t deadline_ns);
