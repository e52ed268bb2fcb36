/* The addresses of the sampled objects, as one bit for each 16 bytes of memory. The set is exact at any size, a look-up
 * is two loads, and it takes 1/128 of the memory that the objects lie in. Any thread may use it at any time. */
#pragma once

#include <stdatomic.h>

#include "tracer/system/system.h"

enum {
    ADDRESS_SET_GRANULE = 16, /* bytes for each bit; two blocks must not begin in the same granule */
    ADDRESS_SET_WORD_BITS = 64,
    ADDRESS_SET_REGION_BITS = 30,
    ADDRESS_SET_REGIONS = 1 << (47 - ADDRESS_SET_REGION_BITS),
    ADDRESS_SET_REGION_WORDS = (1 << ADDRESS_SET_REGION_BITS) / ADDRESS_SET_GRANULE / ADDRESS_SET_WORD_BITS,
};

/* The bits of each region, which are mapped when the first is set and are never unmapped. */
extern HIDDEN _Atomic uint64_t *_Atomic address_set_regions[ADDRESS_SET_REGIONS];

ALWAYS_INLINE size_t address_set_region(const void *block)
{
    return ((uintptr_t)block >> ADDRESS_SET_REGION_BITS) % ADDRESS_SET_REGIONS;
}

ALWAYS_INLINE size_t address_set_word(const void *block)
{
    return (uintptr_t)block / ADDRESS_SET_GRANULE / ADDRESS_SET_WORD_BITS % ADDRESS_SET_REGION_WORDS;
}

ALWAYS_INLINE unsigned address_set_bit(const void *block)
{
    return (uintptr_t)block / ADDRESS_SET_GRANULE % ADDRESS_SET_WORD_BITS;
}

ALWAYS_INLINE bool address_set_has(const void *block)
{
    _Atomic uint64_t *words =
        atomic_load_explicit(&address_set_regions[address_set_region(block)], memory_order_relaxed);

    return LIKELY(words) &&
           atomic_load_explicit(&words[address_set_word(block)], memory_order_relaxed) >> address_set_bit(block) & 1;
}

/* Fails if there is no memory. It may take the lock. */
bool address_set_add(const void *block);
/* The block must be in the set. */
void address_set_remove(const void *block);
/* Empties the set, and gives its memory back. */
void address_set_clear(void);
