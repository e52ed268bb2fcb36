/* What is known of a Python type, and so of each of its instances. A type is read once, when it is first met. */
#pragma once

#include "snapshot/python/python_heap.h"
#include "snapshot/reference.h"

/* The built-in type whose layout an object has. A subclass has the kind of its base. */
enum python_kind {
    PYTHON_OTHER, /* `object`, and all types that have nothing but fields */
    PYTHON_INTEGER,
    PYTHON_NUMBER, /* a float or a complex */
    PYTHON_STRING,
    PYTHON_BYTES,
    PYTHON_BYTEARRAY,
    PYTHON_ARRAY, /* array.array */
    PYTHON_NUMPY_ARRAY,
    PYTHON_TUPLE,
    PYTHON_LIST,
    PYTHON_DICT,
    PYTHON_ORDERED_DICT,
    PYTHON_SET,
    PYTHON_DEQUE,
    PYTHON_HAMT_NODE, /* a node of the tree in which a context has its variables */
    PYTHON_TYPE,
    PYTHON_MODULE,
    PYTHON_FUNCTION,
    PYTHON_METHOD,
    PYTHON_CELL,
    PYTHON_CODE,
    PYTHON_EXCEPTION,
    PYTHON_TRACEBACK,
    PYTHON_FRAME,
    PYTHON_GENERATOR, /* also a coroutine or an asynchronous generator */
    PYTHON_LRU_CACHE,
    PYTHON_LRU_LINK,
    PYTHON_PYBIND, /* it wraps a C++ object for pybind11 */
};

/* A word at a fixed place in each instance, which is or may be a reference. */
struct python_member {
    uint32_t offset; /* from the start of the object */
    /* REFERENCE_CERTAIN is for one that is counted, but that the collector does not see. */
    enum reference_kind kind;
    /* A slot, or an attribute such as __dict__ or __traceback__. NULL if Python code has no name for it. */
    char *name;
};

struct python_type {
    uint64_t address;
    char *name;   /* __qualname__ */
    char *module; /* __module__, or NULL */
    enum python_kind kind;
    const struct python_type *base; /* NULL for `object` */
    uint64_t flags;
    uint32_t basic_size;
    uint32_t item_size;
    uint32_t prefix;      /* how many bytes the collector's header and the pre-header take before an instance */
    int32_t dict_offset;  /* 0 if instances have no dict, or a managed one; if negative, it counts from their end */
    uint32_t known_size;  /* `members` describes an instance up to here; 0 if its kind tells all the rest */
    uint32_t block_type;  /* its index in the map; 0 until an instance has been identified */
    uint64_t dict;        /* its own attributes; 0 for a static built-in type from 3.12 on */
    uint64_t shared_keys; /* the names of its instances' attributes, or 0 */
    VECTOR(struct python_member) members; /* those of its bases too, by offset */
    VECTOR(uint32_t) buffers;             /* the offsets of pointers to blocks of its own that have no references */
};

/* Returns NULL unless there is a type at the address. The result lasts until python_heap_deinit. */
struct python_type *python_type_at(struct python_heap *python, uint64_t address);
/* The type of any object, a static one too. Returns NULL if there is no object at the address. */
const struct python_type *python_type_of(struct python_heap *python, uint64_t object);
void python_type_free(struct python_type *type);

/* Like python_type_at, but reads nothing: it returns only a type that has been met before. */
static inline struct python_type *python_type_known(const struct python_heap *python, uint64_t address)
{
    uint32_t number = map_get(&python->type_numbers, address);

    return number ? python->types.items[number - 1] : NULL;
}

/* The type of the object in a block, or of the one that it is a part of. Returns NULL for any other block. */
static inline const struct python_type *python_type_of_block(const struct python_heap *python,
                                                             const struct heap_block *block)
{
    return block->type < python->block_types.count ? python->block_types.items[block->type] : NULL;
}

static inline bool python_type_is_dict(const struct python_type *type)
{
    return type->kind == PYTHON_DICT || type->kind == PYTHON_ORDERED_DICT;
}
