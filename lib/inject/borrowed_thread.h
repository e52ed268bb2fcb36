/* A thread of the target that is borrowed to call functions there. It is given back with all that it had: registers,
 * signal mask, errno, and the system call that it slept in. Signals that come meanwhile stay pending.
 *
 * Every function that is called returns into the stub (see stub.h), where we catch the thread. If we have died, the
 * thread runs on through the stub, which cleans up and returns to the program. */
#pragma once

#include "inject/tracee.h"

enum { SCRATCH_SIZE = 1 << 19 };

/* The addresses of libc's functions in the target. */
struct libc_functions {
    uint64_t syscall;
    uint64_t errno_location;
    uint64_t dl_iterate_phdr;
    uint64_t dladdr;
    uint64_t dlerror; /* 0 before glibc 2.34, unless libdl is loaded */
    uint64_t dlopen;
};

struct borrowed_thread {
    const struct target *target;
    struct libc_functions functions;
    struct tracee tracee;
    bool failed;             /* a call did not return, and later calls do nothing */
    uint64_t scratch;        /* the address of SCRATCH_SIZE bytes in the target, for arguments */
    cpu_registers registers; /* those with which the thread will be given back */

    /* Private to borrowed_thread.c. */
    uint64_t signal_mask;
    uint64_t stub;
    uint64_t frame;  /* the address of the wire_stub_frame */
    uint64_t header; /* the address of the wire_stub_borrowing; 0 until that is filled in */
    int descriptor;  /* the thread closes this when it goes back; -1 if there is none */
};

enum borrow_result { BORROW_STARTED, BORROW_NOT_NOW, BORROW_NO_MEMORY };

/* Set the first three fields, with `tracee` stopped, and zero the rest. Always call borrowed_thread_end after. */
enum borrow_result borrowed_thread_begin(struct borrowed_thread *thread, struct error *error);
void borrowed_thread_end(struct borrowed_thread *thread);

/* Returns the function's result, or -1 if this call or an earlier one has failed. */
int64_t borrowed_thread_call(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments);
/* Makes a system call that returns a descriptor. The thread keeps one at a time, and closes it when it goes back. */
int borrowed_thread_open(struct borrowed_thread *thread, const call_arguments arguments);
void borrowed_thread_close(struct borrowed_thread *thread);
/* Like borrowed_thread_call, for a function that itself closes the thread's descriptor. */
int64_t borrowed_thread_call_closing(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments);
/* Calls a function that takes one lock and does nothing else. If it would wait, abandons the call and returns false. */
bool borrowed_thread_try_call(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments);

#define REMOTE_CALL(thread, function, ...) borrowed_thread_call(thread, function, (call_arguments){__VA_ARGS__})
#define REMOTE_SYSCALL(thread, ...) REMOTE_CALL(thread, (thread)->functions.syscall, __VA_ARGS__)
#define REMOTE_OPEN(thread, ...) borrowed_thread_open(thread, (call_arguments){__VA_ARGS__})

/* Has the thread call `function` with a copy of `argument` when it goes back, whether we are still alive or not. */
void borrowed_thread_set_undo(struct borrowed_thread *thread, uint64_t function, const void *argument, size_t size);
/* Has the thread go back to `pc`, where the code must be equivalent to that where it was stopped. */
void borrowed_thread_move(struct borrowed_thread *thread, uint64_t pc);
/* Copies a text to the start of the scratch memory, and returns that address. */
uint64_t borrowed_thread_put_text(struct borrowed_thread *thread, const char *text);
