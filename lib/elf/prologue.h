/* Making room for a jump at the start of a function. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/patch.h"

/* Whether this architecture has entry patches. Where it has none, nothing else here may be called. */
extern const bool prologue_is_supported;

/* `code` is the function, of `size` bytes, and then what follows it, up to `available` in all. Fills in the patch's
 * moved instructions, its trampoline and its fixups, or returns why it cannot. */
enum wire_refusal prologue_move(const uint8_t *code, size_t size, size_t available, struct wire_patch *patch);
