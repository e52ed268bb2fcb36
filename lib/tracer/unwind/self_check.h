/* With MEMTRACK_SELF_CHECK=1, every stack is compared with plain libunwind's, and the region counts the differences. */
#pragma once

#include "tracer/unwind/plain_libunwind.h"
#include "tracer/unwind/unwinder.h"
#include "wire/records.h"

/* The stack is rebuilt from the changes, as the daemon does it, so those are checked too. */
struct self_check {
    uint64_t rebuilt[WIRE_MAX_FRAMES]; /* outermost first */
    uint64_t expected[WIRE_MAX_FRAMES + PLAIN_LIBUNWIND_OWN_FRAMES + 1];
};

void self_check_compare(struct self_check *check, const struct call *call, struct stack_change change);
