#include "analysis/stacks/stack_walk.h"

struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id)
{
    return (struct stack_walk){analysis, attribution_find_owner(analysis->attribution, stack_id).position,
                               analysis_python_frame(analysis, stack_id).python, false};
}

bool stack_walk_next(struct stack_walk *walk, struct frame *frame)
{
    const struct stack_table *stacks = &walk->analysis->stacks;

    while (walk->hides_interpreter && walk->has_begun &&
           analysis_is_interpreter(walk->analysis, stack_table_address(stacks, walk->position.node)->binary_id))
        walk->position = (struct frame_position){stacks->nodes.items[walk->position.node].parent, 0};
    walk->has_begun = true;
    return stack_table_next_frame(stacks, walk->analysis->recording, &walk->position, frame);
}

size_t stack_walk_skip_unnamed(struct stack_walk *walk, const struct frame *frame)
{
    struct stack_walk ahead = *walk;
    struct frame next;
    size_t skipped = 0;

    if (frame->function || frame->python)
        return 0;
    for (; stack_walk_next(&ahead, &next) && !next.function && next.module == frame->module; skipped++)
        *walk = ahead;
    return skipped;
}
