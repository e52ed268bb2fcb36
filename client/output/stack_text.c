#include "client/output/stack_text.h"

#include "analysis/stacks/call_tree.h"
#include "base/units.h"

enum { NATIVE_LINES = 10, PYTHON_LINES = 8 };

static void put_frame(struct table *table, struct stack_walk *walk, const struct frame *frame)
{
    AUTO_FREE char *line = label_line(frame);
    size_t unnamed = stack_walk_skip_unnamed(walk, frame);

    if (unnamed)
        table_put_note(table, "from %s and %zu more with no name", line, unnamed);
    else if (frame->python || (frame->function && frame->module))
        table_put_note(table, "from %s in %s", line, frame->python ? "Python" : frame->module);
    else
        table_put_note(table, "from %s", line);
}

void stack_text_put(struct table *table, const struct report *report, uint32_t stack_id)
{
    struct stack_walk walk = stack_walk_start(report->analysis, stack_id);
    size_t native_left = NATIVE_LINES;
    size_t python_left = PYTHON_LINES;
    size_t skipped = 0;
    struct frame frame;

    stack_walk_next(&walk, &frame);
    while (stack_walk_next(&walk, &frame)) {
        size_t *left = frame.python ? &python_left : &native_left;

        if (!report->options->has_top && !*left) {
            native_left = 0; /* after a gap, only Python frames are worth a line */
            skipped++;
            continue;
        }
        if (skipped)
            table_put_note(table, "... %zu more frame%s", skipped, plural(skipped));
        skipped = 0;
        --*left;
        put_frame(table, &walk, &frame);
    }
    if (skipped)
        table_put_note(table, "... %zu more frame%s; --top N shows whole stacks", skipped, plural(skipped));
}

void stack_text_put_titled(struct table *table, const struct report *report, const char *title, uint32_t stack_id)
{
    struct frame owner = analysis_owner_frame(report->analysis, stack_id);
    AUTO_FREE char *line = label_line(&owner);

    if (owner.function && owner.module)
        table_put_note(table, "%s %s in %s", title, line, owner.module);
    else
        table_put_note(table, "%s %s", title, line);
    if (report->options->has_top)
        stack_text_put(table, report, stack_id);
    else
        stack_text_put_python(table, report, stack_id);
}

void stack_text_put_python(struct table *table, const struct report *report, uint32_t stack_id)
{
    struct frame frame = analysis_python_frame(report->analysis, stack_id);

    if (!frame.python)
        return;
    AUTO_FREE char *line = label_line(&frame);
    bool is_inferred = attribution_is_inferred(report->analysis->attribution, stack_id);
    table_put_note(table, "from %s in Python%s", line,
                   is_inferred ? " (inferred: it was calling this worker thread's library)" : "");
}
