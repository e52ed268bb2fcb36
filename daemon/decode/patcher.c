#include "daemon/decode/patcher.h"

/* `index` counts the user's rules alone. */
static void save_hook(const struct patcher *patcher, size_t index)
{
    const struct hook_rules *rules = &patcher->rule_set->rules;
    const struct hook_rule *rule = &rules->rules.items[patcher->rule_set->built_in_count + index];

    batch_put_hook(patcher->rows, &(struct hook_row){patcher->process->row.id, hook_rule_family(rules, rule)->name,
                                                     rule->function, patcher->hook_matches[index]});
}

void patcher_set_hooks(struct patcher *patcher, const char *hooks)
{
    struct error error;

    if (patcher->rule_set)
        return;
    /* The tracer cuts a longer text to this size. */
    if (strlen(hooks) >= WIRE_HOOKS_SIZE)
        error_set(&error, "it has more than %d bytes; use globs to shorten it", WIRE_HOOKS_SIZE - 1);
    else
        patcher->rule_set = planner_find_rule_set(patcher->planner, hooks, &error);
    if (!patcher->rule_set) {
        warnings_add(&patcher->process->warnings, false, WIRE_ENV_HOOKS " is ignored: %s", error.message);
        patcher->rule_set = planner_find_rule_set(patcher->planner, "", &error);
    }
    size_t count = patcher->rule_set->rules.rules.count - patcher->rule_set->built_in_count;
    patcher->hook_matches = memory_allocate(count, sizeof *patcher->hook_matches);
    for (size_t index = 0; index < count; index++)
        save_hook(patcher, index);
}

static void count_hook_matches(struct patcher *patcher, const struct hook_plan *plan)
{
    VECTOR_EACH (rule, &plan->rules) {
        if (*rule < patcher->rule_set->built_in_count)
            continue;
        size_t index = *rule - patcher->rule_set->built_in_count;
        patcher->hook_matches[index]++;
        save_hook(patcher, index);
    }
}

/* An allocator that exports functions which no rule knows may allocate and free unseen. */
static void doubt_heaps(struct patcher *patcher, const struct hook_plan *plan, uint32_t binary_id, bool warns)
{
    const struct modules *modules = &patcher->process->modules;
    bool serves_malloc = plan->is_libc || modules->allocator_binary_id == binary_id;

    /* Another allocator has taken the place of libc's. */
    if (plan->is_libc && modules->allocator_binary_id)
        return;
    VECTOR_EACH (heap, &plan->doubted_heaps) {
        const char *name = serves_malloc ? HEAP_NAME_MALLOC : heap->name;

        accounts_doubt_heap(patcher->accounts, name);
        if (warns)
            warnings_add(&patcher->process->warnings, false,
                         "the heap %s is not judged for leaks or bad frees: %s exports %s, which this version of "
                         "memtrack does not know, so blocks may come and go unseen; use a newer memtrack, or an older "
                         "allocator",
                         name, stack_table_binary(modules->stack_table, binary_id)->path, heap->functions);
    }
}

static void plan_patches(struct patcher *patcher, const struct wire_module *module, uint32_t binary_id)
{
    struct traced_process *process = patcher->process;
    struct modules *modules = &process->modules;
    const struct hook_plan *plan = planner_plan(patcher->planner, patcher->rule_set, binary_id);
    bool is_forked = process->row.origin == STARTED_BY_FORK;
    bool is_from_start = !(module->flags & WIRE_MODULE_OPENED);
    bool is_inherited = is_from_start && is_forked; /* so the parent has had the warnings about it */

    count_hook_matches(patcher, plan);
    if (module->flags & (WIRE_MODULE_WANTS_PATCHES | WIRE_MODULE_OLD) && !is_inherited) {
        VECTOR_EACH (blind_spot, &plan->blind_spots)
            warnings_add(&process->warnings, false, "blind spot: %s %s",
                         stack_table_binary(modules->stack_table, binary_id)->path, *blind_spot);
    }
    /* The first module that exports malloc serves it, if it comes before libc. A forked child lists its modules by
     * address and not in the loader's order, so there this is a guess. */
    if (plan->exports_malloc && !plan->is_libc && !modules->allocator_binary_id && is_from_start &&
        (!patcher->patches.past_libc || is_forked)) {
        modules->allocator_binary_id = binary_id;
        modules->allocator_is_program = plan->is_program;
    }
    doubt_heaps(patcher, plan, binary_id, !is_inherited);
    if (!(module->flags & WIRE_MODULE_WANTS_PATCHES) || patcher->patches.count > WIRE_MAX_PATCHES) {
        patcher->patches.past_libc |= plan->is_libc;
        return;
    }
    hook_plan_place(plan, module->bias, &patcher->patches);
    if (process->flags.is_checked && !modules->allocator_binary_id)
        hook_plan_place_checks(plan, module->bias, &patcher->patches);
}

void patcher_load_module(struct patcher *patcher, const struct wire_module *module, const char *path, uint32_t stack_id)
{
    struct traced_process *process = patcher->process;
    struct module_file file = {process->row.pid, process->user, *module, path};

    if (module->flags & WIRE_MODULE_OLD) {
        if (!patcher->maps.text)
            process_maps_read(&patcher->maps, process->row.pid);
        module_file_check_against_mapping(&file, &patcher->maps);
    }
    struct module_row row = {
        .process_id = process->row.id,
        .binary_id = stack_table_add_binary(process->modules.stack_table, &file),
        .loaded_ms = patcher->accounts->ms,
        .unloaded_ms = STORE_UNKNOWN,
        .stack_id = stack_id,
    };
    modules_load(&process->modules, row, module);
    if (process->stacks.saw_address_outside_modules)
        stack_resolver_empty_caches(&process->stacks);
    patcher_set_hooks(patcher, "");
    plan_patches(patcher, module, row.binary_id);
}

void patcher_reply(struct patcher *patcher, struct source *source, uint32_t request)
{
    struct patch_list *patches = &patcher->patches;

    if (patches->count > WIRE_MAX_PATCHES) {
        warnings_add(&patcher->process->warnings, true,
                     "blind spot: its modules have more than the %d allocator functions that can be patched",
                     WIRE_MAX_PATCHES);
        patches->count = WIRE_MAX_PATCHES;
    }
    VECTOR_EACH (patch, patches)
        patch->request = request;
    source->methods->reply(source, request, patches->items, patches->count);
    patcher->replied_with_patches = patches->count != 0;
    free(patches->items);
    *patches = (struct patch_list){.past_libc = patches->past_libc};
}

void patcher_deinit(struct patcher *patcher)
{
    free(patcher->hook_matches);
    VECTOR_FREE(&patcher->patches);
    process_maps_deinit(&patcher->maps);
}
