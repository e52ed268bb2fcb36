/* Which parts of [heap] the program took for itself, by sbrk or brk. They are roots, unlike the allocator's free space
 * around them. */
#pragma once

#include "daemon/inspect/memory_window.h"

/* Start with own_break_init. */
struct own_break {
    uint64_t start; /* of [heap], without what was there before an attach or a fork */
    uint64_t end;
    uint64_t judged_end; /* the space between two of malloc's blocks that was last looked at ends here */
    uint64_t own_start;  /* and from here on it is the program's */
};

void own_break_init(struct own_break *own, const struct memory_window *window);
void own_break_judge(struct own_break *own, struct memory_window *window, size_t next_block);

/* For a gap between blocks in [heap], which ends at or below the sorted blocks's `next_block`. Gaps come in the order
 * of their addresses. Returns from where on it is the program's, or `end`. */
static inline uint64_t own_break_find(struct own_break *own, struct memory_window *window, size_t next_block,
                                      uint64_t start, uint64_t end)
{
    /* The allocator's share ends with a page. */
    if (start >= own->judged_end && ((start - 1) ^ end) >= window->areas->page_size)
        own_break_judge(own, window, next_block);
    return start < own->judged_end ? MIN(MAX(own->own_start, start), end) : end;
}
