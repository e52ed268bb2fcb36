/* The layouts of the types that are written in C and are common in a heap, found by their names. */
#pragma once

#include "snapshot/python/type_description.h"

struct builtin_type {
    const char *name; /* tp_name */
    enum python_kind kind;
    /* One entry for each word after the object's header, with spaces between:
     *
     *     name   a counted reference, which Python code reads as that attribute
     *     +      a counted reference with no such name
     *     -      no reference, a weak or borrowed one, or one that the code for the kind follows
     *     ?      a pointer to memory that the object may own
     *     =      a pointer to a buffer or a lock of its own, in which any pointer is stale
     *     ~      a pointer to memory that some other object usually owns
     *
     * The words after the last entry have no references, except for the instance's dict. */
    const char *fields;
    uint8_t first_minor;
    uint8_t last_minor; /* 0 if it is still so in the newest version */
};

/* Returns NULL for a type whose layout is not known in that version. */
const struct builtin_type *builtin_type_find(const char *name, unsigned minor);
