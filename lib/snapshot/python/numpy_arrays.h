/* NumPy's arrays, whose layout is part of its ABI and is the same in versions 1 and 2. */
#pragma once

#include "snapshot/python/objects.h"

enum numpy_contents {
    NUMPY_DATA,    /* numbers, dates or text */
    NUMPY_OBJECTS, /* a reference in each word */
    NUMPY_MIXED,   /* records with objects in them, or items of a type that is not known */
};

struct numpy_array {
    uint64_t data;
    uint64_t size; /* of the data, in bytes, if the array owns it */
    bool owns_data;
    enum numpy_contents contents;
    uint64_t shape; /* its lengths and strides, which it always owns */
    uint64_t shape_size;
};

struct numpy_array numpy_array_read(const struct python_object *array);
