/* Writing bytes into a growing buffer, and reading untrusted ones through a bounds-checked cursor.
 * Numbers are LEB128; signed ones are zigzag-encoded first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum { NUMBER_MAX_BYTES = 10, NUMBER_BITS_PER_BYTE = 7, NUMBER_CONTINUES = 0x80 };

/* All zeros is empty. */
struct buffer {
    uint8_t *items;
    size_t count;
    size_t capacity;
};

static inline void buffer_deinit(struct buffer *buffer)
{
    VECTOR_FREE(buffer);
}

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!size)
        return;
    VECTOR_RESERVE(buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

static inline void buffer_put_number(struct buffer *buffer, uint64_t number)
{
    if (UNLIKELY(buffer->count + NUMBER_MAX_BYTES > buffer->capacity))
        VECTOR_RESERVE(buffer, buffer->count + NUMBER_MAX_BYTES);
    uint8_t *start = buffer->items;
    uint8_t *next = start + buffer->count;

    for (; number >= NUMBER_CONTINUES; number >>= NUMBER_BITS_PER_BYTE)
        *next++ = (uint8_t)(number | NUMBER_CONTINUES);
    *next++ = (uint8_t)number;
    buffer->count = (size_t)(next - start);
}

/* The difference wraps, so any two values have one. */
static inline void buffer_put_difference(struct buffer *buffer, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;

    buffer_put_number(buffer, (difference << 1) ^ (0 - (difference >> 63)));
}

/* A read past the end yields zeros and sets `failed`, so a caller checks once, after all its reads. */
struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .end = size ? (const uint8_t *)bytes + size : bytes};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

/* Returns NULL if fewer than `size` bytes are left. */
static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor->next;

    if (size > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    if (size)
        cursor->next += size;
    return bytes;
}

static inline uint64_t cursor_number(struct cursor *cursor)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && cursor->next != cursor->end; shift += NUMBER_BITS_PER_BYTE) {
        uint8_t byte = *cursor->next++;

        number |= (uint64_t)(byte & (NUMBER_CONTINUES - 1)) << shift;
        if (byte < NUMBER_CONTINUES)
            return number;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_difference(struct cursor *cursor, uint64_t base)
{
    uint64_t number = cursor_number(cursor);

    return base + ((number >> 1) ^ (0 - (number & 1)));
}
