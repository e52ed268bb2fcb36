/* The sentences with which a snapshot says what it has missed. */
#pragma once

#include "snapshot/python/python_heap.h"
#include "store/tables/stored_snapshot.h"

struct shortfalls {
    const struct python_heap *python; /* which also gives the source and the map */
    uint64_t memory_budget;
    bool has_holders;
    bool lacks_hashes; /* there was no room for the hashes of the pages */
    bool was_held;
};

void notes_add(struct stored_snapshot *result, const struct shortfalls *shortfalls);
