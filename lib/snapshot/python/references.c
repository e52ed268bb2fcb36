#include "snapshot/python/references.h"

int64_t python_visit_references(struct python_heap *python UNUSED, const struct heap_block *block UNUSED,
                                reference_visitor *visit UNUSED, void *context UNUSED)
{
    return 0;
}
