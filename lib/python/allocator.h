/* CPython's interface for replacing its allocators, and the sizes that its own two, pymalloc and mimalloc, work in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PYMALLOC_ALIGNMENT = 16,
    PYMALLOC_LARGEST = 512, /* a larger request goes to malloc */
    PYMALLOC_ARENA = 1 << 20,
    PYTHON_DEBUG_HEADERS = 3 * sizeof(size_t), /* what PYTHONMALLOC=debug adds to each request */
    MIMALLOC_EVENLY_SPACED = 128,              /* up to this size, mimalloc has pymalloc's size classes */
    MIMALLOC_LARGEST_CLASS = 1 << 17,
    MIMALLOC_SEGMENT = 1 << 22, /* mimalloc maps nothing smaller for blocks */
};

/* PyMemAllocatorDomain */
enum python_domain { PYTHON_DOMAIN_MEMORY = 1, PYTHON_DOMAIN_OBJECTS, PYTHON_DOMAINS };

/* PyMemAllocatorEx */
struct python_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

/* The bytes that a block takes up in its arena. mimalloc has four size classes for each doubling. */
static inline size_t python_footprint(size_t size, bool is_mimalloc)
{
    size_t step = PYMALLOC_ALIGNMENT;

    if (is_mimalloc && size > MIMALLOC_EVENLY_SPACED && size <= MIMALLOC_LARGEST_CLASS)
        step = (SIZE_MAX >> __builtin_clzl(size - 1)) / 8 + 1;
    return (size + step - 1) & -step;
}
