/* Captures stacks, each as a change to the thread's previous one. A build has either fast_unwinder.c or
 * plain_unwinder.c; see FAST_UNWIND in configure.ac. */
#pragma once

#include "tracer/call.h"
#include "tracer/system/system.h"

/* A stack, as a change to the previous one from the same unwinder (see wire/records.h). */
struct stack_change {
    const uint64_t *added;
    uint32_t added_count;
    uint32_t kept;
};

/* What one thread remembers between stacks: `unwinder_size` bytes that start as zeros. */
struct unwinder;
extern HIDDEN const size_t unwinder_size;

/* `library` is a descriptor of libunwind, or -1. A failure sets errno, and leaves irregular stacks one frame deep. */
bool unwind_start(int library);

/* Whether walks use plain libunwind, whose system calls are not tried on the program's seccomp filters first. */
bool unwind_makes_own_calls(void);

/* Forgets the previous stack, so that the next is sent whole. */
void unwinder_reset(struct unwinder *unwinder);
/* Whether the previous stack had frames of Python. */
bool unwinder_saw_python(const struct unwinder *unwinder);
struct thread;
/* Keeps errno. The frames last until the next capture. Notes that describe Python's frames go into `thread`'s ring. */
struct stack_change unwinder_capture(struct unwinder *unwinder, const struct call *call, struct thread *thread);

/* Forgets what is known of `range`, where a module has been loaded or unloaded. Called with the lock held. */
void unwind_forget(struct range range, bool unloaded);
/* Fills in the stack pointer and the registers of the innermost frame that is neither libc's nor the tracer's. If that
 * cannot be reached, it uses a frame further in. Called with the lock held. */
void unwind_to_program(struct wire_parked *thread);
