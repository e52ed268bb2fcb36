#include "viewer/top/cells.h"

#include <inttypes.h>

#include "analysis/stacks/call_tree.h"
#include "analysis/stacks/labels.h"
#include "base/text.h"
#include "base/units.h"

enum { NAMED_CALLERS = 8, SMALL_RATE = 10 };

char *cell_for_figure(enum top_figure figure, double value)
{
    uint64_t rounded = (uint64_t)MIN((value < 0 ? -value : value) + 0.5, (double)INT64_MAX);

    if (figure == TOP_CALL_RATE && value > 0 && value < SMALL_RATE)
        return text_format("%.1f", MAX(value, 0.1));
    if (!rounded)
        return text_copy("");
    if (figure == TOP_LIVE_BLOCKS || figure == TOP_CALL_RATE)
        return text_copy(count_format(rounded).text);
    const char *sign = value > 0 ? "+" : "-";
    return text_format("%s%s", figure_is_change(figure) ? sign : "", size_format(rounded).text);
}

/* In a stripped library the caller says more than the module, which has a column of its own. */
static char *cell_for_site(struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position position = attribution_find_owner(analysis->attribution, stack_id).position;
    struct frame owner = analysis_frame(analysis, position);
    struct frame caller;

    if (owner.function || !attribution_find_named_caller(analysis->attribution, position, &caller))
        return label_line(&owner);
    AUTO_FREE char *name = label_function(&caller);
    return text_format("+0x%" PRIx64 " under %s", owner.offset, name);
}

char *cell_for_group(struct analysis *analysis, const struct group_key *group)
{
    struct frame python = analysis_python_frame(analysis, group->key.stack_id);
    struct group row = {.process = &analysis->recording->processes.items[group->process_id - 1],
                        .thread = group->key.thread,
                        .stack_id = group->key.stack_id};

    if (group->by == BY_SITE)
        return cell_for_site(analysis, row.stack_id);
    if (group->by == BY_MODULE)
        return text_copy(label_owner_module(analysis, row.stack_id));
    if (group->by == BY_PYTHON && python.file)
        return label_line(&python);
    return label_group(&(struct groups){.analysis = analysis, .query.by = group->by}, &row);
}

/* Returns the label of the next caller that has a name, or NULL past the outermost frame. */
static char *next_named_caller(struct stack_walk *walk)
{
    struct frame frame;

    while (stack_walk_next(walk, &frame))
        if (frame.function)
            return label_line(&frame);
    return NULL;
}

static struct stack_walk walk_callers(struct analysis *analysis, uint32_t stack_id)
{
    struct stack_walk walk = stack_walk_start(analysis, stack_id);

    stack_walk_next(&walk, &(struct frame){0});
    return walk;
}

/* Skips the callers that both stacks start with, unless that would leave none. Returns whether it skipped any. */
static bool skip_shared_callers(struct stack_walk *walk, struct stack_walk other)
{
    struct stack_walk ahead = *walk;

    for (bool has_skipped = false;; has_skipped = true) {
        struct stack_walk before = ahead;
        AUTO_FREE char *own = next_named_caller(&ahead);
        AUTO_FREE char *others = next_named_caller(&other);

        if (!own)
            return false;
        if (!others || strcmp(own, others) != 0) {
            *walk = before;
            return has_skipped;
        }
    }
}

char *cell_for_stack(struct analysis *analysis, uint32_t stack_id, uint32_t other_id, bool with_python)
{
    struct stack_walk walk = walk_callers(analysis, stack_id);
    struct frame python = analysis_python_frame(analysis, stack_id);
    char *text = with_python && python.python ? label_line(&python) : NULL;
    const char *separator = ": ";

    if (skip_shared_callers(&walk, walk_callers(analysis, other_id))) {
        text_append(&text, separator, "...");
        separator = " < ";
    }
    for (size_t count = 0; count < NAMED_CALLERS; count++) {
        AUTO_FREE char *name = next_named_caller(&walk);

        if (name)
            text_append(&text, separator, "%s", name);
        separator = " < ";
    }
    return text ? text : text_copy("[no named caller]");
}

char *cell_for_module(const char *module, int width)
{
    if (!module || (int)strlen(module) <= width)
        return text_copy(module ? module : "");
    if (strstr(module, ".cpython-"))
        return label_short_module(module);
    const char *end = strstr(module, ".so");
    return end ? text_format("%.*s", (int)(end - module), module) : text_copy(module);
}
