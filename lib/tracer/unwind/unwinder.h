/* Capturing stacks. Each architecture's folder implements this; portable/ does it with plain libunwind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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

/* `library` is a descriptor of libunwind's file, or -1. After a failure, which sets errno, stacks are one frame deep.
 */
bool unwind_start(int library);

/* Whether walking uses a library whose system calls do not pass filters.h. */
bool unwind_makes_own_calls(void);

/* The next stack will keep nothing of the last. */
void unwinder_reset(struct unwinder *unwinder);
/* Whether the previous stack had frames of Python. */
bool unwinder_saw_python(const struct unwinder *unwinder);
struct thread;
/* Keeps errno. The frames last until the next capture. What the daemon must know of them goes into the thread's ring.
 */
struct stack_change unwinder_capture(struct unwinder *unwinder, const struct call *call, struct thread *thread);

/* The code in `range` has come or gone. Called with the lock held. */
void unwind_forget(struct range range, bool unloaded);
/* Fills in the stack pointer and the registers of the innermost frame that is neither libc's nor ours, or of one
 * further in. Called with the lock held. */
void unwind_to_program(struct wire_parked *thread);
