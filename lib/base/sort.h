/* Sorting a vector by one field of its items. */
#pragma once

#include "base/vector.h"

enum sort_direction { SORT_ASCENDING = 1, SORT_DESCENDING = -1 };

struct sort_field {
    size_t offset;
    enum sort_direction direction;
};

static inline int sort_compare_fields(const void *left, const void *right, void *context)
{
    const struct sort_field *field = context;
    uint64_t one = *(const uint64_t *)((const char *)left + field->offset);
    uint64_t other = *(const uint64_t *)((const char *)right + field->offset);

    return ((one > other) - (one < other)) * field->direction;
}

/* `field` must be a uint64_t. */
#define VECTOR_SORT_BY(vector, field, direction)                                                     \
    do {                                                                                             \
        if ((vector)->count)                                                                         \
            qsort_r((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), sort_compare_fields, \
                    &(struct sort_field){offsetof(__typeof__(*(vector)->items), field), direction}); \
    } while (0)
