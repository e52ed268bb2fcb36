#include "client/output/stack_text.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/places.h"

enum { NATIVE_LINES = 10, PYTHON_LINES = 8 };

struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id)
{
    return (struct stack_walk){analysis, attribution_find_owner(analysis->attribution, stack_id).position,
                               analysis_python_frame(analysis, stack_id).python, false};
}

/* Python's own frames say all that the interpreter's would. */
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
    struct frame next;
    size_t run = 0;

    for (struct stack_walk after = *walk; !frame->function && !frame->python && stack_walk_next(&after, &next) &&
                                          !next.function && next.module == frame->module;
         run++)
        *walk = after;
    return run;
}

static void put_frame(struct table *table, struct stack_walk *walk, const struct frame *frame)
{
    AUTO_FREE char *line = text_copy("from");
    AUTO_FREE char *place = place_line(frame);
    size_t run = stack_walk_skip_unnamed(walk, frame);

    text_append(&line, " ", "%s", place);
    if (run)
        text_append(&line, " ", "and %zu more with no name", run);
    else if (frame->python || (frame->function && frame->module))
        text_append(&line, " ", "in %s", frame->python ? "Python" : frame->module);
    table_put_note(table, line);
}

static void put_gap(struct table *table, size_t frames, const char *remark)
{
    AUTO_FREE char *line = text_format("... %zu more frame%s%s", frames, plural(frames), remark);

    if (frames)
        table_put_note(table, line);
}

void stack_text_put(struct table *table, const struct report *report, uint32_t stack_id)
{
    struct stack_walk walk = stack_walk_start(report->analysis, stack_id);
    size_t lines[] = {NATIVE_LINES, PYTHON_LINES};
    size_t skipped = 0;
    struct frame frame;

    stack_walk_next(&walk, &frame);
    while (stack_walk_next(&walk, &frame)) {
        if (!report->options->has_top && !lines[frame.python]) {
            lines[false] = 0;
            skipped++;
            continue;
        }
        put_gap(table, skipped, "");
        skipped = 0;
        lines[frame.python]--;
        put_frame(table, &walk, &frame);
    }
    put_gap(table, skipped, "; --top N shows whole stacks");
}

void stack_text_put_titled(struct table *table, const struct report *report, const char *title, uint32_t stack_id)
{
    struct frame owner = analysis_owner_frame(report->analysis, stack_id);
    AUTO_FREE char *place = place_line(&owner);
    AUTO_FREE char *line = text_format("%s %s", title, place);

    if (owner.function && owner.module)
        text_append(&line, " ", "in %s", owner.module);
    table_put_note(table, line);
    (report->options->has_top ? stack_text_put : stack_text_put_python)(table, report, stack_id);
}

void stack_text_put_python(struct table *table, const struct report *report, uint32_t stack_id)
{
    struct frame frame = analysis_python_frame(report->analysis, stack_id);

    if (!frame.python)
        return;
    AUTO_FREE char *place = place_line(&frame);
    AUTO_FREE char *line = text_format("from %s in Python", place);
    if (attribution_is_inferred(report->analysis->attribution, stack_id))
        text_append(&line, " ", "(inferred: it was calling this worker thread's library)");
    table_put_note(table, line);
}
