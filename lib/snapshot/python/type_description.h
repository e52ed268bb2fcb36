/* What is known of a Python type, and so of each of its instances. */
#pragma once

#include "base/vector.h"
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

static inline bool python_type_is_dict(const struct python_type *type)
{
    return type->kind == PYTHON_DICT || type->kind == PYTHON_ORDERED_DICT;
}

static inline void python_type_free(struct python_type *type)
{
    VECTOR_EACH (member, &type->members)
        free(member->name);
    VECTOR_FREE(&type->members);
    VECTOR_FREE(&type->buffers);
    free(type->name);
    free(type->module);
    free(type);
}
