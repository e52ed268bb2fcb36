/* Lists the modules that map much memory for themselves. That is the only sign of an allocator that was not hooked. */
#pragma once

#include "analysis/analysis.h"

struct blind_spot {
    const struct binary_row *binary;
    uint64_t bytes; /* anonymous, at the peak of the heap mmap, in the process that had most */
    bool is_interpreter;
};

struct blind_spots {
    VECTOR(struct blind_spot);
};

bool blind_spots_list(struct analysis *analysis, struct blind_spots *spots, struct error *error);
