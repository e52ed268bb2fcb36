/* A thread that is borrowed to call functions in the target, and is given back with all that it had: registers, signal
 * mask, errno, and the system call that it slept in. Signals that come meanwhile stay pending. */
#pragma once

#include "inject/x86_64/target.h"
#include "inject/x86_64/tracee.h"

enum { LOAN_SCRATCH_SIZE = 1 << 19 };

/* libc's functions in the target. */
struct loan_functions {
    uint64_t syscall;
    uint64_t errno_location;
    uint64_t dl_iterate_phdr;
    uint64_t dladdr;
    uint64_t dlerror; /* 0 before glibc 2.34, unless libdl is loaded */
    uint64_t dlopen;
};

struct loan {
    const struct target *target;
    struct loan_functions functions;
    struct tracee tracee;
    bool failed;      /* a call did not return; later ones do nothing */
    uint64_t scratch; /* LOAN_SCRATCH_SIZE bytes in the target, for arguments */

    struct user_regs_struct registers; /* with which it will be given back */

    /* For loan.c alone. */
    struct buffer vector_state;
    uint64_t signal_mask;
    uint64_t stack;
    uint64_t errno_address;
    int saved_errno;
    bool stop_is_owed;
};

/* Whether the process has ended or run another program since the survey. */
bool loan_target_is_stale(const struct target *target);
/* Waits for a safe moment, but not for long. */
bool loan_begin(struct loan *loan, const struct target *target, bool trusts_seccomp, struct error *error);
void loan_end(struct loan *loan);

/* Returns the function's result, or -1 if the loan has failed. */
int64_t loan_call(struct loan *loan, uint64_t function, const uint64_t arguments[WIRE_REGISTER_ARGUMENTS + 1]);

#define LOAN_CALL(loan, function, ...) loan_call(loan, function, (uint64_t[WIRE_REGISTER_ARGUMENTS + 1]){__VA_ARGS__})
#define LOAN_SYSCALL(loan, ...) LOAN_CALL(loan, (loan)->functions.syscall, __VA_ARGS__)

/* As the last call left it. */
int loan_errno(const struct loan *loan);
/* Copies a text to the start of the scratch memory, and returns that address. */
uint64_t loan_put_text(struct loan *loan, const char *text);
