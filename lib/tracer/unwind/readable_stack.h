/* The part of a stack that is known to be readable. Unwind data can be wrong, and following it must not fault. */
#pragma once

#include "tracer/system/system.h"

/* An all-zero value means that nothing is known yet. */
struct readable {
    uintptr_t start;
    uintptr_t end;
};

/* Makes the range include the page of `sp`, which is in use. */
void readable_enter(struct readable *readable, uintptr_t sp);
/* Grows the range up to `end`, unless there is a hole on the way or it is implausibly far. */
bool readable_extend(struct readable *readable, uintptr_t end);
