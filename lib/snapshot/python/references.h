/* What a Python object keeps alive. */
#pragma once

#include "snapshot/python/python_heap.h"
#include "snapshot/reference.h"

enum {
    PYTHON_COUNT_CHANGED = 0, /* the object has died or been replaced since it was identified, and nothing is visited */
    PYTHON_COUNT_UNKNOWN = -1, /* it is immortal, or not all references to it are counted */
};

/* Visits the references of a block that `is_object`, those in its parts too, and returns its reference count. The
 * collector's links, weak references and the unused tails of arrays are left out. It may refresh the source, which
 * moves its regions. */
int64_t python_visit_references(struct python_heap *python, const struct heap_block *block, reference_visitor *visit,
                                void *context);
