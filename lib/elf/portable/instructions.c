#include "elf/instructions.h"

const bool prologue_is_supported = false;

enum wire_refusal prologue_move(const uint8_t *code, size_t size, size_t available, struct wire_patch *patch)
{
    (void)code;
    (void)size;
    (void)available;
    (void)patch;
    return WIRE_REFUSAL_IMMOVABLE;
}
