#include "elf/instructions.h"

#include "base/compiler.h"

const bool prologue_is_supported = false;

enum wire_refusal prologue_move(const uint8_t *code UNUSED, size_t size UNUSED, size_t available UNUSED,
                                struct wire_patch *patch UNUSED)
{
    return WIRE_REFUSAL_IMMOVABLE;
}
