/* Capturing stacks. Each architecture's folder implements this; portable/ does it with plain libunwind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tracer/call.h"
#include "tracer/system.h"

/* A stack, as a change to the previous one from the same unwinder (see wire/records.h). */
struct stack_change {
    const uint64_t *added;
    uint32_t added_count;
    uint32_t kept;
};

/* What one thread remembers between stacks: `unwinder_size` bytes that start as zeros. */
struct unwinder;
extern HIDDEN const size_t unwinder_size;

/* Returns NULL, or the name of the library that could not be loaded, with errno set; stacks are then one frame deep.
 * `library` overrides the built-in path unless it is NULL. */
const char *unwind_start(const char *library);

/* The next stack will keep nothing of the last. */
void unwinder_reset(struct unwinder *unwinder);
/* Keeps errno. The frames last until the next capture. */
struct stack_change unwinder_capture(struct unwinder *unwinder, const struct call *call);

/* The code in `range` has come or gone. Called with the lock held. */
void unwind_forget(struct range range, bool unloaded);
