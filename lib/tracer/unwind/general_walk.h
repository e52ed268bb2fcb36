/* A walk by libunwind with all registers, for the rare stack that has a frame which no rule describes. */
#pragma once

#include "tracer/call.h"
#include "tracer/unwind/frame_rule.h"

/* The part of a stack that is known to be readable, if any. Unwind data can be wrong, and must not lead to a fault. */
struct readable {
    uintptr_t start;
    uintptr_t end;
};

struct step {
    uintptr_t sp;
    uintptr_t bp;
    union rule rule;
};

/* Writes at most WIRE_MAX_FRAMES frames, from the hook's caller outwards, and the `sp` of their steps. Returns how
 * many. Takes the lock and keeps errno. */
uint32_t general_walk(const struct call *call, struct readable stack, uint64_t *frames, struct step *steps);
