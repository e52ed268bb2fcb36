/* Finds the ranges that hold a point, among ranges that may nest or overlap. All zeros is empty.
 *
 * Add ranges, then sort, then link; only then search. Sizes may be changed between sorting and linking. */
#pragma once

#include "base/vector.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

struct range_index {
    VECTOR(struct range) ranges;
    uint32_t *links; /* for each range, the nearest earlier one that reaches its start, plus one; or 0 */
};

/* A size beyond 32 bits is cut short. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value);
/* Ranges with the same start keep their order. */
void range_index_sort(struct range_index *index);
void range_index_link(struct range_index *index);
void range_index_deinit(struct range_index *index);

/* These give every range that holds `point`, beginning with the one that starts last, and then NULL. */
const struct range *range_index_first(const struct range_index *index, uint64_t point);
const struct range *range_index_next(const struct range_index *index, const struct range *range, uint64_t point);
