#include "snapshot/python/objects.h"

#include "python/object.h"

bool python_object_load(struct python_object *object, struct python_heap *python, uint64_t address)
{
    object->python = python;
    object->type = python_type_of(python, address);
    if (!object->type)
        return false;
    object->address = address;
    object->end = UINT64_MAX;
    object->copy_address = address;
    object->copy_size = MIN(roundup(object->type->basic_size, WORD), sizeof object->copy);
    memory_source_read(python->source, address, object->copy, object->copy_size);
    return true;
}

uint64_t python_object_item_count(const struct python_object *object)
{
    enum { FIRST_MINOR_WITH_TAGS = 12 };
    uint64_t size = python_object_field(object, PYTHON_OBJECT_SIZE);

    if (object->type->kind == PYTHON_INTEGER && object->python->minor >= FIRST_MINOR_WITH_TAGS)
        return size >> PYTHON_INTEGER_TAG_BITS;
    return (int64_t)size < 0 ? -size : size;
}

/* The thread that owns the object has a count of its own, in the upper half of the second word. The third word has
 * that of all other threads, which may be negative, above two flags. An object that only the collector may free has 1
 * added to it in 3.13. Later it has a vast number added, because frames and instances then leave it uncounted. */
int64_t python_object_shared_count(const struct python_object *object)
{
    enum { LOCAL = 8, SHARED = 16, SHARED_FLAGS = 2, DEFERRED_BITS = 59, IS_DEFERRED = 1 << 30 };
    uint32_t local = (uint32_t)(python_object_word(object, LOCAL) >> PYTHON_COUNT_BITS);
    int64_t shared = (int64_t)python_object_word(object, SHARED) >> SHARED_FLAGS;

    if (local == UINT32_MAX || shared >> DEFERRED_BITS > 0)
        return PYTHON_HEADER_UNCOUNTED;
    int64_t count = local + shared;
    bool is_deferred = python_object_word(object, LOCAL) & IS_DEFERRED;
    if (is_deferred && count == 1)
        return PYTHON_HEADER_UNCOUNTED;
    if (is_deferred && count > 1)
        count--;
    return count < 0 || count > INT32_MAX ? PYTHON_HEADER_INVALID : count;
}
