/* Adds up bytes by the user's line, to find the line that has most. One line's bytes may be spread over many stacks. */
#pragma once

#include "analysis/analysis.h"

struct line_sum {
    uint64_t bytes;
    uint32_t stack_id; /* of the line's heaviest stack */
    uint64_t stack_bytes;
};

/* All zeros is empty. */
struct line_sums {
    VECTOR(struct line_sum) sums;
    struct map numbers; /* by site id; see VECTOR_FOR_KEY */
};

/* Ignores a stack that is empty or is not in the table. */
void line_sums_add(struct line_sums *sums, struct analysis *analysis, uint32_t stack_id, uint64_t bytes);
/* Returns all zeros if nothing was added. */
struct line_sum line_sums_find_largest(const struct line_sums *sums);
void line_sums_deinit(struct line_sums *sums);

/* The line that held most at a heap's peak, apart from imports. With `only_freed`, blocks that were still live at the
 * end do not count. */
bool line_sums_find_at_peak(struct line_sum *largest, struct analysis *analysis, const struct process *process,
                            const struct heap_row *heap, bool only_freed, struct error *error);
