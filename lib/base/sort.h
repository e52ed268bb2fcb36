/* Sorting vectors. */
#pragma once

#include "base/vector.h"

/* A comparator's result for one key. Join several keys with `?:`, which goes on to the next only after a tie. */
#define ASCENDING(left, right) (((left) > (right)) - ((left) < (right)))
#define DESCENDING(left, right) ASCENDING(right, left)

/* An empty vector's items are NULL, which qsort does not allow. */
#define VECTOR_SORT(vector, compare) \
    ((vector)->count ? qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare) : (void)0)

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

    return ASCENDING(one, other) * field->direction;
}

/* Sorts by one field of the items, which must be a uint64_t. */
#define VECTOR_SORT_BY(vector, field, direction)                                                     \
    do {                                                                                             \
        if ((vector)->count)                                                                         \
            qsort_r((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), sort_compare_fields, \
                    &(struct sort_field){offsetof(__typeof__(*(vector)->items), field), direction}); \
    } while (0)
