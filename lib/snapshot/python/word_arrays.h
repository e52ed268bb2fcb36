/* Reading the arrays of Python's containers, whose lengths cannot be trusted. */
#pragma once

#include "snapshot/python/python_heap.h"

enum { PYTHON_ARRAY_STEP = 384 };

/* Reads an array of words in steps. A step is a multiple of 2 and of 3 words, so it never divides an entry. */
struct python_array {
    struct python_heap *python;
    uint64_t address;
    uint64_t left;
    size_t count;
    uint64_t words[PYTHON_ARRAY_STEP];
};

/* Takes `count` from what may still be read of long arrays and chains. Returns it, or 0 if it is too much. */
static inline uint64_t python_allow_words(struct python_heap *python, uint64_t count)
{
    if (count < PYTHON_ARRAY_STEP)
        return count;
    if (count > python->longest_array || count > python->array_words_left)
        return 0;
    python->array_words_left -= count;
    return count;
}

static inline void python_array_init(struct python_array *array, struct python_heap *python, uint64_t address,
                                     uint64_t count)
{
    array->python = python;
    array->address = address;
    array->left = address && count <= python->longest_array ? count : 0;
}

/* Fills `words` and `count` with the next step. Returns false at the end, or where the memory ends. */
static inline bool python_array_next(struct python_array *array)
{
    array->count = (size_t)python_allow_words(array->python, MIN(array->left, PYTHON_ARRAY_STEP));
    if (!array->count)
        return false;
    bool is_read = memory_source_read(array->python->source, array->address, array->words, array->count * WORD);
    array->address += array->count * WORD;
    array->left = is_read ? array->left - array->count : 0;
    return true;
}
