/* The call stack of a stopped thread of the target, unwound from outside with libunwind. */
#pragma once

#include "inject/registers.h"

enum { BACKTRACE_MAX_FRAMES = 1024 };

struct backtrace {
    size_t count;
    uint64_t frames[BACKTRACE_MAX_FRAMES]; /* an address inside each frame's function, innermost first */
    bool is_in_handler;                    /* the last frame is a signal handler's */
    cpu_registers interrupted;             /* in a handler: the general registers of the code that it interrupted */
};

/* The walk ends at a signal handler, and ends early at code that has no unwind data. */
void backtrace_take(struct backtrace *backtrace, const struct target *target, const cpu_registers *registers);
