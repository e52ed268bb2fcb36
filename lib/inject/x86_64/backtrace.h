/* The stack of a stopped thread of the target. */
#pragma once

#include <sys/user.h>

#include "inject/x86_64/target.h"

enum { BACKTRACE_MAX_FRAMES = 1024 };

struct backtrace {
    size_t count;
    uint64_t frames[BACKTRACE_MAX_FRAMES]; /* an address inside each frame's function, innermost first */
    bool is_in_handler;                    /* the last frame is a signal handler's */
    struct user_regs_struct interrupted;   /* the general registers that its signal found */
};

/* It ends at a signal handler, and early at code with no unwind data. */
void backtrace_take(struct backtrace *backtrace, const struct target *target, const struct user_regs_struct *registers);
