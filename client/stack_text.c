#include "client/stack_text.h"

#include "base/text.h"
#include "base/units.h"
#include "client/places.h"

enum { NATIVE_LINES = 10, PYTHON_LINES = 8 };

struct walk {
    struct analysis *analysis;
    struct frame_position position;
    bool hides_interpreter;
};

/* Python's own frames say all that the interpreter's would. */
static bool next_frame(struct walk *walk, struct frame *frame)
{
    const struct stack_table *stacks = &walk->analysis->stacks;

    while (walk->hides_interpreter &&
           analysis_is_interpreter(walk->analysis, stack_table_address(stacks, walk->position.node)->binary_id))
        walk->position = (struct frame_position){stacks->nodes.items[walk->position.node].parent, 0};
    return stack_table_next_frame(stacks, walk->analysis->recording, &walk->position, frame);
}

/* A run of frames with no name in one module says little, so it takes one line. */
static void put_frame(struct table *table, struct walk *walk, const struct frame *frame)
{
    AUTO_FREE char *line = text_copy("from");
    AUTO_FREE char *place = place_line(frame);
    struct frame next;
    size_t run = 0;

    for (struct walk after = *walk; !frame->function && !frame->python && next_frame(&after, &next) && !next.function &&
                                    next.module == frame->module;
         run++)
        *walk = after;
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
    struct analysis *analysis = report->analysis;
    struct walk walk = {analysis, owners_find(analysis->owners, stack_id).position, false};
    size_t lines[] = {NATIVE_LINES, PYTHON_LINES};
    size_t skipped = 0;
    struct frame frame;

    next_frame(&walk, &frame);
    walk.hides_interpreter = analysis_python_frame(analysis, stack_id).python;
    while (next_frame(&walk, &frame)) {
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

    if (frame.python)
        put_frame(table, &(struct walk){0}, &frame);
}
