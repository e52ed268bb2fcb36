/* Who made a call to an allocator. Pass it by pointer: a copy loads as one word the bytes that were just stored one by
 * one, which stalls the processor. */
#pragma once

#include "store/heap.h"

struct origin {
    uint32_t stack_id;
    uint32_t thread; /* its number */
    uint8_t heap;
    uint8_t backed_heap; /* one more than the heap whose allocator made the call, or 0 if the program made it */
    uint8_t detail;      /* that of the record; see wire/records.h */
};

/* Returns the named heap whose allocator made the call, or 0. */
static inline uint8_t origin_pool(const struct origin *origin)
{
    return origin->backed_heap > HEAP_COUNT ? origin->backed_heap - 1 : 0;
}
