/* Stopping one thread with ptrace, and letting it go on as if it had not been stopped.
 * SIGCHLD must be blocked, and not ignored. */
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
    struct user_regs_struct registers; /* while it is stopped; it goes on with these */
};

/* Asks the thread to stop. Sets errno on failure. */
bool tracee_seize(struct tracee *tracee, int32_t tid);
/* Waits until it has stopped or gone, but not past `deadline_ns` of CLOCK_MONOTONIC. */
enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline_ns);
/* A thread that has not stopped yet stays seized until this process ends. */
void tracee_release(struct tracee *tracee);

/* Whether the stop woke it from a system call, which it will make again. */
bool tracee_was_asleep(const struct tracee *tracee);

uint64_t deadline_in_ms(int ms);
bool deadline_has_passed(uint64_t deadline_ns);
