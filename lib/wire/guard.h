/* The guard that --check puts around a block. The tracer checks it at the free, and the daemon at a scan. */
#pragma once

#include <stdint.h>
#include <string.h>

enum { WIRE_RED_ZONE = 16, WIRE_RED_BYTE = 0xfb, WIRE_FREED_BYTE = 0xdd };

enum wire_damage {
    WIRE_DAMAGE_NONE,
    WIRE_DAMAGE_BEFORE,
    WIRE_DAMAGE_AFTER,
    WIRE_DAMAGE_FREED,
    WIRE_DAMAGE_HEADER, /* or the pointer is not a block at all */
};

/* This lies just before the block, and another red zone just after it. */
struct wire_guard {
    uint64_t size;
    uint64_t offset; /* of the block, from the start of what glibc returned */
    uint64_t tag;    /* inverted once the block is freed */
    struct wire_front {
        uint8_t red[WIRE_RED_ZONE];
        uint64_t chunk_size; /* imitates a mapped chunk, so that glibc's free refuses the block harmlessly */
    } front;
};

static inline uint64_t wire_guard_tag(const struct wire_guard *guard, uint64_t block)
{
    return (block + guard->size * 0x9e3779b97f4a7c15 + (guard->offset << 20)) | UINT64_C(1) << 63;
}

static inline struct wire_front wire_guard_front(uint64_t size)
{
    enum { CHUNK_HEADER = 16, CHUNK_IS_MAPPED = 2, CHUNK_FLAGS = 7 };
    struct wire_front front = {.chunk_size = ((size + CHUNK_HEADER + CHUNK_FLAGS) & ~CHUNK_FLAGS) | CHUNK_IS_MAPPED};

    memset(front.red, WIRE_RED_BYTE, sizeof front.red);
    return front;
}

/* `after` is the red zone behind the block. `offset` is set to that of the damaged byte nearest to the block. */
static inline enum wire_damage wire_guard_judge(const struct wire_guard *guard, const uint8_t *after, int64_t *offset)
{
    struct wire_front front = wire_guard_front(guard->size);

    for (size_t index = 0; index < WIRE_RED_ZONE; index++) {
        *offset = (int64_t)(guard->size + index);
        if (after[index] != WIRE_RED_BYTE)
            return WIRE_DAMAGE_AFTER;
    }
    if (memcmp(&front, &guard->front, sizeof front) == 0)
        return WIRE_DAMAGE_NONE;
    size_t index = sizeof front - 1;
    while (index > 0 && ((const uint8_t *)&front)[index] == ((const uint8_t *)&guard->front)[index])
        index--;
    *offset = (int64_t)index - (int64_t)sizeof front;
    return WIRE_DAMAGE_BEFORE;
}
