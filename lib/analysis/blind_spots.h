/* Modules that map memory for themselves. An allocator that could not be hooked shows as nothing else. */
#pragma once

#include "analysis/analysis.h"

struct mapper {
    const struct binary_row *binary;
    uint64_t bytes; /* anonymous, at the peak of the heap mmap, in the process that had most */
    bool is_interpreter;
};

struct mappers {
    struct mapper *items;
    size_t count;
    size_t capacity;
};

bool mappers_list(struct analysis *analysis, struct mappers *mappers, struct error *error);

static inline void mappers_deinit(struct mappers *mappers)
{
    VECTOR_FREE(mappers);
}
