#include "analysis/analysis.h"

#include <fnmatch.h>

struct analysis *analysis_create(struct recording *recording, const struct wrappers *wrappers,
                                 const struct filter *filter, struct error *error)
{
    struct analysis *analysis = memory_allocate(1, sizeof *analysis);

    *analysis = (struct analysis){.recording = recording, .filter = *filter};
    if (!filter_check(filter, recording, error) || !stack_tree_load(&analysis->stacks, recording, error)) {
        analysis_destroy(analysis);
        return NULL;
    }
    analysis->attribution = attribution_create(recording, &analysis->stacks, wrappers);
    if (filter->module)
        analysis->passing_binaries = filter_match_binaries(recording, filter->module);
    if (filter->under)
        analysis->passing_stacks = filter_match_stacks(recording, &analysis->stacks, filter->under);
    return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;
    history_destroy(analysis->history);
    heap_change_cache_deinit(&analysis->changes);
    free(analysis->interpreters);
    free(analysis->passing_stacks);
    free(analysis->passing_binaries);
    attribution_destroy(analysis->attribution);
    stack_tree_deinit(&analysis->stacks);
    free(analysis);
}

bool analysis_has_stack(struct analysis *analysis, uint32_t stack_id, struct owner *owner)
{
    if (stack_id >= analysis->stacks.nodes.count || (analysis->passing_stacks && !analysis->passing_stacks[stack_id]))
        return false;
    if (owner)
        *owner = attribution_find_owner(analysis->attribution, stack_id);
    return !analysis->passing_binaries ||
           analysis->passing_binaries[attribution_find_owner(analysis->attribution, stack_id).binary_id];
}

bool *analysis_select_counter_sets(struct analysis *analysis, const struct process *process, uint32_t heap,
                                   const struct counter_set_keys **keys, struct error *error)
{
    *keys = heap_changes_find_keys(&analysis->changes, analysis->recording, process, error);
    if (!*keys)
        return NULL;
    VECTOR_EACH (key, *keys) {
        if (key->stack_id >= analysis->stacks.nodes.count) {
            recording_report_damage(analysis->recording, error);
            return NULL;
        }
    }
    bool *selected = memory_allocate((*keys)->count, sizeof *selected);
    VECTOR_EACH (key, *keys)
        selected[key - (*keys)->items] = key->heap == heap && analysis_has_stack(analysis, key->stack_id, NULL);
    return selected;
}

struct frame analysis_frame(const struct analysis *analysis, struct frame_position position)
{
    struct frame frame = {0};

    stack_tree_next_frame(&analysis->stacks, &position, &frame);
    return frame;
}

struct frame analysis_owner_frame(struct analysis *analysis, uint32_t stack_id)
{
    return analysis_frame(analysis, attribution_find_owner(analysis->attribution, stack_id).position);
}

struct frame analysis_python_frame(struct analysis *analysis, uint32_t stack_id)
{
    return analysis->stacks.has_python
               ? analysis_frame(analysis, attribution_find_python(analysis->attribution, stack_id).position)
               : (struct frame){0};
}

/* Before Python 3.12 a comprehension is a function, whose name says less than that of the one around it. */
struct frame analysis_user_frame(struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position position = attribution_find_user_line(analysis->attribution, stack_id).position;
    struct frame line = {0};
    struct frame caller;

    stack_tree_next_frame(&analysis->stacks, &position, &line);
    while (line.python && line.function && fnmatch("<*comp>", line.function, 0) == 0 &&
           stack_tree_next_frame(&analysis->stacks, &position, &caller))
        if (caller.python)
            line.function = caller.function;
    return line;
}

const char *analysis_component(struct analysis *analysis, uint32_t stack_id)
{
    const char *name = NULL;

    attribution_find_component(analysis->attribution, attribution_find_owner(analysis->attribution, stack_id).position,
                               &name);
    return name;
}

bool analysis_is_interpreter(struct analysis *analysis, uint32_t binary_id)
{
    const struct stack_tree *stacks = &analysis->stacks;

    if (!analysis->interpreters) {
        analysis->interpreters = memory_allocate(analysis->recording->binaries.count + 1, sizeof(bool));
        for (uint32_t node = 1; stacks->has_python && node < stacks->nodes.count; node++)
            if (stack_tree_address(stacks, stacks->nodes.items[node].parent)->python)
                analysis->interpreters[stack_tree_address(stacks, node)->binary_id] = true;
    }
    return binary_id && analysis->interpreters[binary_id];
}

bool analysis_has_interpreter(struct analysis *analysis, const struct process *process)
{
    VECTOR_EACH (module, &process->modules)
        if (analysis_is_interpreter(analysis, module->binary_id))
            return true;
    return false;
}
