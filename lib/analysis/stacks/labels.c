#include "analysis/stacks/labels.h"

#include <inttypes.h>

#include "analysis/stacks/names.h"
#include "base/terminal.h"
#include "base/text.h"

enum { COMMAND_WIDTH = 120 };

static const char no_module[] = "[no module]";

const char *const grouping_names[GROUPING_COUNT] = {
    [BY_SITE] = "site",       [BY_MODULE] = "module",       [BY_FUNCTION] = "function",
    [BY_STACK] = "stack",     [BY_THREAD] = "thread",       [BY_HEAP] = "heap",
    [BY_PROCESS] = "process", [BY_COMPONENT] = "component", [BY_PYTHON] = "python",
};

char *label_function(const struct frame *frame)
{
    if (frame->function)
        return frame->python ? text_copy(frame->function) : name_fold(frame->function);
    if (frame->module)
        return text_format("%s+0x%" PRIx64, frame->module, frame->offset);
    return frame->offset ? text_format("0x%" PRIx64, frame->offset) : text_copy("[no stack]");
}

char *label_line(const struct frame *frame)
{
    char *text = label_function(frame);

    if (frame->file)
        text_append(&text, " at ", "%s", basename(frame->file));
    if (frame->file && frame->line)
        text_append(&text, ":", "%" PRIu32, frame->line);
    return text;
}

char *label_position(struct analysis *analysis, struct frame_position position, bool with_line)
{
    struct frame frame = analysis_frame(analysis, position);
    char *text = with_line ? label_line(&frame) : label_function(&frame);
    struct frame caller;

    if (!frame.function && attribution_find_named_caller(analysis->attribution, position, &caller)) {
        AUTO_FREE char *name = label_function(&caller);

        text_append(&text, " under ", "%s", name);
    }
    return text;
}

char *label_python_path(struct frame frame)
{
    if (!frame.python || !frame.file)
        return text_copy(frame.python ? "[not named yet]" : "[no Python frame]");
    return text_format("%s at %s:%" PRIu32, frame.function, frame.file, frame.line);
}

char *label_frame(const struct frame *frame)
{
    return frame->python ? label_line(frame) : label_function(frame);
}

char *label_site(struct analysis *analysis, uint32_t stack_id)
{
    return label_position(analysis, attribution_find_owner(analysis->attribution, stack_id).position, true);
}

char *label_user_line(struct analysis *analysis, uint32_t stack_id)
{
    return label_position(analysis, attribution_find_user_line(analysis->attribution, stack_id).position, true);
}

const char *label_owner_module(struct analysis *analysis, uint32_t stack_id)
{
    const char *module = analysis_owner_frame(analysis, stack_id).module;

    return module ? module : no_module;
}

char *label_short_module(const char *module)
{
    const char *suffix = strstr(module, ".cpython-");

    return suffix ? text_format("%.*s", (int)(suffix - module), module) : text_copy(module);
}

char *label_process(const struct process *process)
{
    AUTO_FREE char *command = text_elide(process->row.command, COMMAND_WIDTH);

    return text_format("%s: %s", process->title, command);
}

char *label_heap(const struct recording *recording, const struct heap_total *total)
{
    return text_format("%s%s", total->heap, total->sample_bytes && !recording->estimated ? " (estimated)" : "");
}

char *label_group(const struct groups *groups, const struct group *row)
{
    struct analysis *analysis = groups->analysis;
    enum grouping by = groups->query.by;

    if (by == BY_HEAP)
        return text_copy(groups->totals.items[row->total].heap);
    if (by == BY_COMPONENT) {
        const char *component = analysis_component(analysis, row->stack_id);

        return text_copy(component ? component : no_module);
    }
    if (by == BY_PYTHON)
        return label_python_path(analysis_python_frame(analysis, row->stack_id));
    if (by == BY_PROCESS)
        return label_process(row->process);
    if (by == BY_THREAD) {
        const struct thread_row *thread = &row->process->threads.items[row->thread - 1];

        return text_format("%d %s%s", thread->tid, thread->name, thread->ended_ms == STORE_UNKNOWN ? "" : " (ended)");
    }
    return label_position(analysis, attribution_find_owner(analysis->attribution, row->stack_id).position,
                          grouping_has_line(by));
}
