/* Reading one Python object: its header and its fields. */
#pragma once

#include "snapshot/python/types.h"

enum { PYTHON_COPIED_WORDS = 32 };

/* An object, with a copy of its first words. */
struct python_object {
    struct python_heap *python;
    const struct python_type *type;
    uint64_t address;
    uint64_t end; /* where its block ends; UINT64_MAX if that is not known */
    uint64_t copy_address;
    size_t copy_size;
    uint64_t copy[PYTHON_COPIED_WORDS];
};

/* Returns false if there is no object at the address. */
bool python_object_load(struct python_object *object, struct python_heap *python, uint64_t address);

/* Copies the first words of a block. The caller goes on to set the object's address and type. */
static inline void python_object_copy_block(struct python_object *object, struct python_heap *python,
                                            const struct heap_block *block)
{
    uint64_t size = heap_map_size(python->map, block);
    bool is_exact = block->origin != ORIGIN_GUESSED;

    object->python = python;
    object->copy_address = heap_block_address(block);
    object->copy_size = is_exact ? (size_t)MIN(size, sizeof object->copy) : sizeof object->copy;
    object->end = is_exact ? object->copy_address + size : UINT64_MAX;
    memory_source_read(python->source, object->copy_address, object->copy, object->copy_size);
}

/* The word at an offset from the start of the object. One beyond its block is 0. */
static inline uint64_t python_object_word(const struct python_object *object, int64_t offset)
{
    uint64_t address = object->address + (uint64_t)offset;

    if (LIKELY(address - object->copy_address < object->copy_size))
        return object->copy[(address - object->copy_address) / WORD];
    return address < object->end ? memory_source_word(object->python->source, address) : 0;
}

/* The same for an offset as a build with a GIL has it, such as one of enum python_field. */
static inline uint64_t python_object_field(const struct python_object *object, unsigned field)
{
    return python_object_word(object, field + object->python->layout->header_extra);
}

/* The number of items that follow the fixed part of an object whose type has an item size. */
uint64_t python_object_item_count(const struct python_object *object);

enum {
    PYTHON_HEADER_DEAD = 0,
    PYTHON_HEADER_UNCOUNTED = -1, /* it is immortal, or some references to it are deferred */
    PYTHON_HEADER_INVALID = -2,   /* the words are no reference count */
};

/* The reference count of a free-threaded build's object, or one of the above. */
int64_t python_object_shared_count(const struct python_object *object);

/* The reference count, or one of the above. From 3.14, the top of its word has flags. */
static inline int64_t python_object_count(const struct python_object *object)
{
    enum { FIRST_MINOR_WITH_FLAGS = 14 };
    const uint64_t flags = object->python->minor >= FIRST_MINOR_WITH_FLAGS ? 0xfULL << 48 : 0;

    if (object->python->layout->is_free_threaded)
        return python_object_shared_count(object);
    uint64_t count = python_object_word(object, 0) & ~flags;
    if (count > INT32_MAX)
        return count > UINT32_MAX ? PYTHON_HEADER_INVALID : PYTHON_HEADER_UNCOUNTED;
    return (int64_t)count;
}
