#include "viewer/top/labels.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "client/output/identity.h"
#include "client/output/places.h"
#include "client/output/stack_text.h"

enum { NAMED_CALLERS = 8, SMALL_RATE = 10 };

char *label_figure(enum top_figure figure, double value)
{
    uint64_t rounded = (uint64_t)MIN((value < 0 ? -value : value) + 0.5, (double)INT64_MAX);

    if (figure == TOP_CALL_RATE && value > 0 && value < SMALL_RATE)
        return text_format("%.1f", MAX(value, 0.1));
    if (!rounded)
        return text_copy("");
    if (figure == TOP_LIVE_BLOCKS || figure == TOP_CALL_RATE)
        return text_copy(count_format(rounded).text);
    return text_format("%s%s", !figure_is_change(figure) ? "" : value > 0 ? "+" : "-", size_format(rounded).text);
}

/* In a stripped library the caller says more than the module, which has a column of its own. */
static char *label_site(struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position position = attribution_find_owner(analysis->attribution, stack_id).position;
    struct frame owner = analysis_frame(analysis, position);
    struct frame caller;

    if (owner.function || !attribution_find_named_caller(analysis->attribution, position, &caller))
        return place_line(&owner);
    AUTO_FREE char *name = place_name(&caller);
    return text_format("+0x%" PRIx64 " under %s", owner.offset, name);
}

char *label_group(struct analysis *analysis, const struct group_key *group)
{
    struct frame frame = group->by == BY_PYTHON ? analysis_python_frame(analysis, group->key.stack_id)
                                                : analysis_owner_frame(analysis, group->key.stack_id);
    struct group row = {.process = &analysis->recording->processes.items[group->process_id - 1],
                        .thread = group->key.thread,
                        .stack_id = group->key.stack_id};

    if (group->by == BY_SITE)
        return label_site(analysis, row.stack_id);
    if (group->by == BY_MODULE)
        return text_copy(frame.module ? frame.module : "[no module]");
    if (group->by == BY_PYTHON && frame.file)
        return place_line(&frame);
    return identity_describe(&(struct groups){.analysis = analysis, .query.by = group->by}, &row);
}

/* NULL past the outermost. */
static char *next_named_caller(struct stack_walk *walk)
{
    struct frame frame;

    while (stack_walk_next(walk, &frame))
        if (frame.function)
            return place_line(&frame);
    return NULL;
}

static struct stack_walk walk_callers(struct analysis *analysis, uint32_t stack_id)
{
    struct stack_walk walk = stack_walk_start(analysis, stack_id);

    stack_walk_next(&walk, &(struct frame){0});
    return walk;
}

/* Returns whether any were skipped. None are if all are shared. */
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

char *label_stack(struct analysis *analysis, uint32_t stack_id, uint32_t other_id, bool with_python)
{
    struct stack_walk walk = walk_callers(analysis, stack_id);
    struct frame python = analysis_python_frame(analysis, stack_id);
    char *text = with_python && python.python ? place_line(&python) : NULL;
    const char *separator = ": ";

    if (skip_shared_callers(&walk, walk_callers(analysis, other_id))) {
        text_append(&text, separator, "...");
        separator = " < ";
    }
    for (size_t count = 0; count < NAMED_CALLERS; count++, separator = " < ") {
        AUTO_FREE char *name = next_named_caller(&walk);

        if (name)
            text_append(&text, separator, "%s", name);
    }
    return text ? text : text_copy("[no named caller]");
}

char *label_module(const char *module, int width)
{
    if (!module || (int)strlen(module) <= width)
        return text_copy(module ? module : "");
    const char *tag = strstr(module, ".cpython-");
    const char *end = tag ? tag : strstr(module, ".so");
    return end ? text_format("%.*s", (int)(end - module), module) : text_copy(module);
}
