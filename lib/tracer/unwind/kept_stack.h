/* What a thread keeps of its previous stack, and how it tells that the stack is still so. */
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
    bool needs_bp;        /* RBP is an ordinary register in most code, and then its value does not matter */
};

struct check {
    const uintptr_t *slot;
    uintptr_t value;
};

/* Goes from the last check to the first. Returns 0 if all hold, and otherwise one more than the index of the one that
 * does not. */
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
