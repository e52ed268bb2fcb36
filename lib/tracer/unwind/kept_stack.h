/* What a thread keeps of its previous stack, and the checks that tell whether that part of the stack is unchanged. */
#pragma once

#include "tracer/system/system.h"

struct registers {
    uintptr_t ip; /* a return address */
    uintptr_t sp;
    uintptr_t bp;
};

struct kept_frame {
    struct registers registers;
    uint32_t check_count; /* the checks that cover the frames beyond this one */
    bool needs_bp;        /* BP is an ordinary register in most code, and then its value does not matter */
};

struct check {
    const uintptr_t *slot;
    uintptr_t value;
};

/* Tries the checks from last to first. Returns 0 if all hold, or else one more than the index of the one that fails. */
ALWAYS_INLINE uint32_t find_changed_word(const struct check *checks, uint32_t count)
{
    const struct check *check = checks + count;

#pragma GCC unroll 4
    while (check > checks) {
        check--;
        if (*check->slot != check->value)
            return (uint32_t)(check - checks) + 1;
    }
    return 0;
}
