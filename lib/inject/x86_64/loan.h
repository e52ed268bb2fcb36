/* A thread that is borrowed to call functions in the target, and is given back with all that it had: registers, signal
 * mask, errno, and the system call that it slept in. Signals that come meanwhile stay pending.
 *
 * Every function returns into the stub of wire/x86_64/stub.h, where we catch the thread. If we have died, it runs on
 * there, cleans up, and goes back by itself. */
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
    uint64_t signal_mask;
    uint64_t stub;
    uint64_t frame;  /* the address of the wire_stub_frame */
    uint64_t header; /* that of the wire_stub_borrowing; 0 until it is filled in */
    uint64_t errno_address;
    int descriptor; /* that the thread closes when it goes back, or -1 */
};

enum loan_start {
    LOAN_STARTED,
    LOAN_NOT_NOW,
    LOAN_NO_MEMORY,
};

/* Takes the stopped `tracee`, of a loan that has only its first three fields set. Needs loan_end in any case. */
enum loan_start loan_begin(struct loan *loan, struct error *error);
void loan_end(struct loan *loan);

typedef uint64_t loan_arguments[WIRE_REGISTER_ARGUMENTS + 1];

/* Returns the function's result, or -1 if the loan has failed. */
int64_t loan_call(struct loan *loan, uint64_t function, const loan_arguments arguments);
/* Makes a system call that returns a descriptor. The loan has one at a time, and closes it at its end. */
int loan_open(struct loan *loan, const loan_arguments arguments);
void loan_close(struct loan *loan);
/* Like loan_call, for a function that closes the loan's descriptor. */
int64_t loan_call_and_give_descriptor(struct loan *loan, uint64_t function, const loan_arguments arguments);
/* For a function that takes one lock and does nothing else. Returns false, and gives the call up, if it would wait. */
bool loan_try_call(struct loan *loan, uint64_t function, const loan_arguments arguments);

#define LOAN_CALL(loan, function, ...) loan_call(loan, function, (loan_arguments){__VA_ARGS__})
#define LOAN_SYSCALL(loan, ...) LOAN_CALL(loan, (loan)->functions.syscall, __VA_ARGS__)
#define LOAN_OPEN(loan, ...) loan_open(loan, (loan_arguments){__VA_ARGS__})

/* Has the thread call `function` with a copy of `argument` when it goes back, whether we still live or not. */
void loan_set_undo(struct loan *loan, uint64_t function, const void *argument, size_t size);
/* Has it go back to another place, which is as good as the one where it was. */
void loan_move(struct loan *loan, uint64_t address);

/* Copies a text to the start of the scratch memory, and returns that address. */
uint64_t loan_put_text(struct loan *loan, const char *text);
