/* Recognises CPython's objects from the words of a block, with no knowledge of the interpreter's version.
 *
 * An object begins with a reference count and a pointer to its type. In a free-threaded build, a thread's id and two
 * counts come before the type. With a GIL, a container follows the garbage collector's header of two links, and an
 * instance may have a pre-header, for its dict, before that. All tests here are guesses from the shape of the words.
 * None follows a pointer, so the words may be a copy from another process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lengths and indexes, in words. */
enum {
    PYTHON_PRE_HEADER_WORDS = 2,
    PYTHON_GC_HEADER_WORDS = 2,
    PYTHON_GC_OBJECT_WORDS = 4, /* the collector's header, a reference count and a type */
    PYTHON_TYPE_WORD = 1,
    PYTHON_FREE_THREADED_TYPE_WORD = 3,
    PYTHON_NAME_AFTER_TYPE = 2, /* a type object has its own type, then a size, then its name */
};

/* Sizes in bytes. */
enum {
    PYTHON_FLOAT_SIZE = 24,
    PYTHON_SHORT_INTEGER_SIZE = 28, /* its one digit is half a word */
    PYTHON_KEYS_SIZE = 120,         /* the smallest table of a dict's keys, which has a free list of its own */
};

/* No object lies below the lowest address, and no reference count gets that high unless the object is immortal. */
enum { PYTHON_LOWEST_ADDRESS = 1 << 22, PYTHON_ADDRESS_BITS = 47, PYTHON_COUNT_BITS = 32 };

/* An integer's length is its number of digits, which from 3.12 is shifted left to make room for a tag. */
enum { PYTHON_DIGIT_BITS = 30, PYTHON_INTEGER_TAG_BITS = 3, PYTHON_ADDRESS_DIGITS = 2 };

static inline bool python_is_address(uint64_t word)
{
    return word >= PYTHON_LOWEST_ADDRESS && !(word >> PYTHON_ADDRESS_BITS);
}

/* The count is in the lower half of the word, and the top 16 bits may hold flags. A pointer does not pass. */
static inline bool python_is_reference_count(uint64_t word)
{
    return (uint32_t)word && !(uint16_t)(word >> PYTHON_COUNT_BITS);
}

/* Whether PYTHON_GC_OBJECT_WORDS words look like the collector's header and the start of an object. */
static inline bool python_is_gc_object(const uint64_t *words)
{
    const uint64_t *object = words + PYTHON_GC_HEADER_WORDS;
    bool is_tracked = python_is_address(words[0]) && python_is_address(words[1]);
    bool is_untracked = !words[0] && words[1] < sizeof *words; /* the second link keeps flags in its lowest bits */
    bool is_immortal = python_is_reference_count(*object) && (uint32_t)*object > INT32_MAX;

    return (is_tracked || is_untracked) && python_is_address(object[PYTHON_TYPE_WORD]) &&
           (*object < PYTHON_LOWEST_ADDRESS || is_immortal);
}

/* A quick test of the word before the digits, which spares nearly all calls of python_decode_integer. */
static inline bool python_may_be_integer_length(uint64_t word)
{
    return word - 1 < PYTHON_ADDRESS_DIGITS << PYTHON_INTEGER_TAG_BITS;
}

/* Python code keeps the addresses of native objects as integers. If `words[index]` holds the digits of an integer that
 * is short enough, this returns its value, and otherwise 0. A reference count, a type and a length come before them. */
static inline uint64_t python_decode_integer(const uint64_t *words, size_t index)
{
    enum { HEADER_WORDS = 3, MOST_REFERENCES = 1 << 16 };

    if (index < HEADER_WORDS)
        return 0;
    const uint64_t *object = words + index - HEADER_WORDS;
    uint64_t length = words[index - 1];
    uint64_t digits = length % (1 << PYTHON_INTEGER_TAG_BITS) ? length : length >> PYTHON_INTEGER_TAG_BITS;
    uint32_t low = (uint32_t)words[index];
    if (digits - 1 >= PYTHON_ADDRESS_DIGITS || low >> PYTHON_DIGIT_BITS || *object - 1 >= MOST_REFERENCES ||
        object[PYTHON_TYPE_WORD] < MOST_REFERENCES)
        return 0;
    return digits == 1 ? low : low | words[index] >> 32 << PYTHON_DIGIT_BITS;
}

/* A dead object's reference count is 0. From 3.14, a pointer to the next object on its free list takes that place. */
static inline bool python_is_dead_count(uint64_t word)
{
    return !word || (word >> PYTHON_COUNT_BITS && !(word >> PYTHON_ADDRESS_BITS));
}

/* The second word of a table of keys has its number of slots in 3.10, and later begins with the logarithm of that. */
static inline bool python_is_smallest_keys(const uint64_t *words, size_t size)
{
    enum { LOG2_SLOTS = 3, SIZE_IN_3_10 = 168 };

    return (size == PYTHON_KEYS_SIZE && (uint8_t)words[1] == LOG2_SLOTS) ||
           (size == SIZE_IN_3_10 && words[1] == 1 << LOG2_SLOTS);
}

/* Returns 0 if the block is alive, and otherwise a number that is the same for all blocks that would share a free list.
 * `size` is what was asked for, and `is_object` says that it was asked of the allocator for objects. */
static inline uint64_t python_free_list_of(const uint64_t *words, size_t size, bool is_object, bool is_free_threaded)
{
    enum { LARGEST_NUMBER = 32, FREE_THREADED_HEADER = 32, FREE_THREADED_FLOAT_SIZE = 40, SHARED_COUNT_FLAGS = 2 };

    if (python_is_smallest_keys(words, size) || (!is_free_threaded && size <= LARGEST_NUMBER))
        return python_is_dead_count(words[0]) ? size : 0;
    if (!is_object)
        return 0;
    if (!is_free_threaded) {
        const uint64_t *object = words + PYTHON_GC_HEADER_WORDS;

        return !words[0] && python_is_dead_count(*object) ? object[PYTHON_TYPE_WORD] + size : 0;
    }
    /* The owning thread's count is the upper half of the second word, and the third word is the shared count. */
    if (size < FREE_THREADED_HEADER || words[1] >> PYTHON_COUNT_BITS || words[2] >> SHARED_COUNT_FLAGS)
        return 0;
    /* A dead float may have lost its type to the free list's link. */
    return size == FREE_THREADED_FLOAT_SIZE ? size : words[PYTHON_FREE_THREADED_TYPE_WORD] + size;
}
