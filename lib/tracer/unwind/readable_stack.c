#include "tracer/unwind/readable_stack.h"

enum { NEARBY = 64 * SMALLEST_PAGE, FARTHEST = 16384 * SMALLEST_PAGE };

COLD bool readable_extend(struct readable *readable, uintptr_t end)
{
    if (end > readable->end && end - readable->end > FARTHEST)
        return false;
    while (readable->end < end && system_can_read(readable->end))
        readable->end += SMALLEST_PAGE;
    return readable->end >= end;
}

COLD void readable_enter(struct readable *readable, uintptr_t sp)
{
    struct readable known = *readable;

    readable->start = sp & ~(uintptr_t)(SMALLEST_PAGE - 1);
    readable->end = readable->start + SMALLEST_PAGE;
    /* If the old range lies just above, this is the same stack grown deeper, and the old range is still readable. */
    if (known.start - readable->start <= NEARBY && readable_extend(readable, known.start) && known.end > readable->end)
        readable->end = known.end;
}
