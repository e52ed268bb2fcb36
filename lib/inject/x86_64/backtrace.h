/* The stack of a stopped thread of the target. */
#pragma once

#include "inject/x86_64/target.h"
#include "inject/x86_64/tracee.h"

enum { BACKTRACE_MAX_FRAMES = 1024 };

struct backtrace {
    size_t count;
    uint64_t frames[BACKTRACE_MAX_FRAMES]; /* an address inside each frame's function, innermost first */
};

/* It ends early at code with no unwind data. */
void backtrace_take(struct backtrace *backtrace, const struct target *target, const struct tracee *tracee);
