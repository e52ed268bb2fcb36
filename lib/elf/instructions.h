/* All that memtrack decodes of machine code. A port supplies these in CPU/instructions.c. */
#pragma once

#include <stddef.h>

#include "wire/patch.h"

/* Whether this CPU has entry patches. Where it has none, nothing else here may be called. */
extern const bool prologue_is_supported;

/* Makes room for a jump at the start of a function: fills in the patch's moved instructions, trampoline and fixups, or
 * returns why it cannot. `code` is the function, of `size` bytes, and what follows it, up to `available` in all. */
enum wire_refusal prologue_move(const uint8_t *code, size_t size, size_t available, struct wire_patch *patch);

struct branch {
    size_t end;     /* the position of the next instruction */
    int64_t target; /* this too counts from the start of the code */
    bool is_call;
};

/* Finds the next direct jump or call, decoding from `branch->end` up to `size` or to an invalid instruction. */
bool branch_find_next(const uint8_t *code, size_t size, struct branch *branch);
