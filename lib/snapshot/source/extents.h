/* Where the pages of a process lie in a core file or in a copy of its memory. */
#pragma once

#include "base/vector.h"

/* Whole pages that were in use. */
struct extent {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file or the copy */
    uint8_t state;   /* a page_state; PAGE_SWAPPED for what is missing */
};

/* All zeros is empty. Its owner frees the list. */
struct extents {
    VECTOR(struct extent) list; /* with no overlaps; it must be sorted by address before it is searched */
};

/* Joins it to the last one if it continues that. It may be empty. */
void extents_add(struct extents *extents, struct extent extent);
/* As `probe` in source_kind. */
uint64_t extents_probe(const struct extents *extents, uint64_t address, uint64_t size, uint8_t *state);
/* The address must be in an extent. */
uint64_t extents_offset_of(const struct extents *extents, uint64_t address);
