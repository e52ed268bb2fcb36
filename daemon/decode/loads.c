/* The modules that a process announces, and the patches that it gets for them. */
#include "daemon/decode/ingest.h"

/* `index` counts the user's rules alone. */
static void save_hook(struct ingest *ingest, size_t index)
{
    const struct hook_rules *rules = &ingest->rule_set->rules;
    const struct hook_rule *rule = &rules->rules.items[ingest->rule_set->built_in_count + index];

    batch_put_hook(&ingest->rows, &(struct hook_row){ingest->process.id, hook_rule_family(rules, rule)->name,
                                                     rule->function, ingest->hook_matches[index]});
}

void ingest_hooks(struct ingest *ingest, const char *hooks)
{
    struct error error;

    if (ingest->rule_set)
        return;
    /* The tracer has cut longer ones. */
    if (strlen(hooks) >= WIRE_HOOKS_SIZE)
        error_set(&error, "it has more than %d bytes; use globs to shorten it", WIRE_HOOKS_SIZE - 1);
    else
        ingest->rule_set = planner_find_rule_set(ingest->services.planner, hooks, &error);
    if (!ingest->rule_set) {
        ingest_warn(ingest, false, WIRE_ENV_HOOKS " is ignored: %s", error.message);
        ingest->rule_set = planner_find_rule_set(ingest->services.planner, "", &error);
    }
    size_t count = ingest->rule_set->rules.rules.count - ingest->rule_set->built_in_count;
    ingest->hook_matches = memory_allocate(count, sizeof *ingest->hook_matches);
    for (size_t index = 0; index < count; index++)
        save_hook(ingest, index);
}

static void place_patches(struct ingest *ingest, const struct hook_plan *plan, uint64_t bias)
{
    hook_plan_place(plan, bias, &ingest->patches);
    if (ingest->misuse.checks && !ingest->allocator_binary_id)
        hook_plan_place_checks(plan, bias, &ingest->patches);
}

static void doubt_heaps(struct ingest *ingest, const struct hook_plan *plan, uint32_t binary_id, bool warns)
{
    bool serves_malloc = plan->is_libc || ingest->allocator_binary_id == binary_id;

    /* Another allocator has taken the place of libc's. */
    if (plan->is_libc && ingest->allocator_binary_id)
        return;
    VECTOR_EACH (heap, &plan->doubted_heaps) {
        const char *name = serves_malloc ? "malloc" : heap->name;

        accounts_doubt_heap(&ingest->accounts, name);
        if (warns)
            ingest_warn(ingest, false,
                        "the heap %s is not judged for leaks or bad frees: %s exports %s, which this version of "
                        "memtrack does not know, so blocks may come and go unseen; use a newer memtrack, or an older "
                        "allocator",
                        name, stack_table_binary(ingest->services.stack_table, binary_id)->path, heap->functions);
    }
}

static void plan(struct ingest *ingest, const struct wire_module *module, uint32_t binary_id)
{
    const char *path = stack_table_binary(ingest->services.stack_table, binary_id)->path;

    ingest_hooks(ingest, "");
    const struct hook_plan *plan = planner_plan(ingest->services.planner, ingest->rule_set, binary_id);
    VECTOR_EACH (rule, &plan->rules) {
        if (*rule < ingest->rule_set->built_in_count)
            continue;
        size_t index = *rule - ingest->rule_set->built_in_count;
        ingest->hook_matches[index]++;
        save_hook(ingest, index);
    }
    /* A forked child has them all from its parent, who has been warned. */
    bool is_inherited = !(module->flags & WIRE_MODULE_OPENED) && ingest->process.origin == STARTED_BY_FORK;
    if (module->flags & (WIRE_MODULE_WANTS_PATCHES | WIRE_MODULE_OLD) && !is_inherited) {
        VECTOR_EACH (blind_spot, &plan->blind_spots)
            ingest_warn(ingest, false, "blind spot: %s %s", path, *blind_spot);
    }
    /* A forked child lists its modules by address, so there this is a guess. */
    if (plan->exports_malloc && !plan->is_libc && !ingest->allocator_binary_id &&
        !(module->flags & WIRE_MODULE_OPENED) &&
        (!ingest->patches.past_libc || ingest->process.origin == STARTED_BY_FORK)) {
        ingest->allocator_binary_id = binary_id;
        ingest->allocator_is_program = plan->is_program;
    }
    doubt_heaps(ingest, plan, binary_id, !is_inherited);
    if (!(module->flags & WIRE_MODULE_WANTS_PATCHES) || ingest->patches.count > WIRE_MAX_PATCHES)
        ingest->patches.past_libc |= plan->is_libc;
    else
        place_patches(ingest, plan, module->bias);
}

void ingest_load(struct ingest *ingest, const struct ring *ring, const struct wire_module *module, const char *path)
{
    struct module_file file = {ingest->process.pid, ingest->user, *module, path};
    bool opened = (module->flags & WIRE_MODULE_OPENED) && ring->thread;

    if (module->flags & WIRE_MODULE_OLD) {
        if (!ingest->maps.text)
            process_maps_read(&ingest->maps, ingest->process.pid);
        module_file_check_against_mapping(&file, &ingest->maps);
    }
    struct module_row row = {
        .process_id = ingest->process.id,
        .binary_id = stack_table_add_binary(ingest->services.stack_table, &file),
        .loaded_ms = ingest->accounts.ms,
        .unloaded_ms = STORE_UNKNOWN,
        .stack_id = opened ? ingest->threads.items[ring->thread - 1].loader_stack_id : 0,
    };
    address_space_load(&ingest->space, row, module, &ingest->rows);
    plan(ingest, module, row.binary_id);
}

void ingest_reply(struct ingest *ingest, uint32_t request)
{
    struct patch_list *patches = &ingest->patches;

    if (patches->count > WIRE_MAX_PATCHES) {
        ingest_warn(ingest, true,
                    "blind spot: its modules have more than the %d allocator functions that can be patched",
                    WIRE_MAX_PATCHES);
        patches->count = WIRE_MAX_PATCHES;
    }
    VECTOR_EACH (patch, patches)
        patch->request = request;
    ingest->source->methods->reply(ingest->source, request, patches->items, patches->count);
    ingest->replied_with_patches = patches->count;
    free(patches->items);
    *patches = (struct patch_list){.past_libc = patches->past_libc};
}
