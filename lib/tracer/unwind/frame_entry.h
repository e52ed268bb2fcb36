/* Finds a function's entry (FDE) in its module's .eh_frame. Nothing outside the module is read. */
#pragma once

#include <string.h>

#include "tracer/modules/module_headers.h"
#include "wire/frame_index.h"

/* A read past the end yields zeros and sets `failed`. */
struct frame_bytes {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

struct frame_entry {
    uintptr_t start; /* of the function */
    uint64_t code_unit;
    int64_t data_unit;
    struct frame_bytes common_program; /* the CIE's instructions, which run first */
    struct frame_bytes program;
};

enum frame_search { FRAME_FOUND, FRAME_MISSING, FRAME_UNUSUAL };

/* Returns NULL if the module is NULL, or has no usable index. */
const struct frame_index *frame_index_of(const struct module *module);
enum frame_search frame_entry_find(const struct module *module, uintptr_t address, struct frame_entry *entry);

static inline struct frame_bytes frame_take(struct frame_bytes *bytes, uint64_t size)
{
    const uint8_t *first = bytes->next;

    bytes->failed |= size > (uint64_t)(bytes->end - first);
    bytes->next = bytes->failed ? bytes->end : first + size;
    return (struct frame_bytes){first, bytes->next, bytes->failed};
}

/* `size` is at most 8. */
static inline uint64_t frame_read_fixed(struct frame_bytes *bytes, size_t size)
{
    struct frame_bytes field = frame_take(bytes, size);
    uint64_t value = 0;

    if (!field.failed)
        memcpy(&value, field.next, size);
    return value;
}

/* Reads a LEB128 number. */
static inline int64_t frame_read_number(struct frame_bytes *bytes, bool is_signed)
{
    enum { DIGIT_BITS = 7, CONTINUES = 0x80, SIGN = 0x40, LAST_SHIFT = 56 };
    uint64_t value = 0;

    for (unsigned shift = 0; shift <= LAST_SHIFT; shift += DIGIT_BITS) {
        uint64_t byte = frame_read_fixed(bytes, 1);

        value |= byte % CONTINUES << shift;
        if (byte < CONTINUES)
            return (int64_t)(is_signed && byte & SIGN ? value | UINT64_MAX << (shift + DIGIT_BITS) : value);
    }
    bytes->failed = true;
    return 0;
}
