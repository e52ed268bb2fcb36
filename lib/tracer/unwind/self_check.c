#include "tracer/unwind/self_check.h"

#include "tracer/session.h"

static bool frames_agree(const uint64_t *expected, const uint64_t *innermost, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (*(innermost - index) != expected[index])
            return false;
    return true;
}

COLD void self_check_compare(struct self_check *check, const struct call *call, struct stack_change change)
{
    size_t depth = change.kept + change.added_count;

    for (size_t index = 0; index < change.added_count; index++)
        check->rebuilt[depth - 1 - index] = change.added[index];
    uint64_t outermost = check->rebuilt[0];
    size_t frames = outermost < WIRE_MARKER_COUNT ? depth - 1 : depth;
    /* One frame more shows whether the stack goes on, except past code with no unwind data, where libunwind guesses. */
    size_t found = plain_libunwind_capture(call, check->expected, frames + (outermost != WIRE_FRAME_NO_DATA));
    if (!found)
        return;
    if (found > frames && check->expected[frames] == WIRE_FRAME_NONE)
        found--;
    session.region->status.stacks_checked++;
    if (found != frames + (outermost == WIRE_FRAME_CUT) ||
        !frames_agree(check->expected, &check->rebuilt[depth - 1], frames))
        session.region->status.stacks_different++;
}
