/* The modules that a process announces, and the patches that it gets for them. */
#include "daemon/ingest/ingest.h"

/* `index` counts the user's rules alone. */
static void save_hook(struct ingest *ingest, size_t index)
{
    const struct hook_rules *rules = &ingest->book->rules;
    const struct hook_rule *rule = &rules->rules.items[ingest->book->built_in_count + index];

    batch_put_hook(&ingest->rows, &(struct hook_row){ingest->process.id, hook_rule_family(rules, rule)->name,
                                                     rule->function, ingest->hook_matches[index]});
}

void ingest_hooks(struct ingest *ingest, const char *hooks)
{
    struct error error;

    if (ingest->book)
        return;
    /* The tracer has cut longer ones. */
    if (strlen(hooks) >= WIRE_HOOKS_SIZE)
        error_set(&error, "it has more than %d bytes; use globs to shorten it", WIRE_HOOKS_SIZE - 1);
    else
        ingest->book = planner_find_book(ingest->services.planner, hooks, &error);
    if (!ingest->book) {
        ingest_warn(ingest, false, WIRE_ENV_HOOKS " is ignored: %s", error.message);
        ingest->book = planner_find_book(ingest->services.planner, "", &error);
    }
    size_t count = ingest->book->rules.rules.count - ingest->book->built_in_count;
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

        ledger_doubt_heap(&ingest->ledger, name);
        if (warns)
            ingest_warn(ingest, false,
                        "the heap %s is not judged for leaks or bad frees: %s exports %s, which this version of "
                        "memtrack does not know, so blocks may come and go unseen; use a newer memtrack, or an older "
                        "allocator",
                        name, catalog_binary(ingest->services.catalog, binary_id)->path, heap->functions);
    }
}

static void plan(struct ingest *ingest, const struct wire_module *module, uint32_t binary_id)
{
    const char *path = catalog_binary(ingest->services.catalog, binary_id)->path;

    ingest_hooks(ingest, "");
    const struct hook_plan *plan = planner_plan(ingest->services.planner, ingest->book, binary_id);
    VECTOR_EACH (rule, &plan->rules) {
        if (*rule < ingest->book->built_in_count)
            continue;
        size_t index = *rule - ingest->book->built_in_count;
        ingest->hook_matches[index]++;
        save_hook(ingest, index);
    }
    /* A forked child has them all from its parent, who has been warned. */
    bool is_inherited = !(module->flags & WIRE_MODULE_OPENED) && strcmp(ingest->process.origin, "fork") == 0;
    if (module->flags & (WIRE_MODULE_WANTS_PATCHES | WIRE_MODULE_OLD) && !is_inherited) {
        VECTOR_EACH (blind_spot, &plan->blind_spots)
            ingest_warn(ingest, false, "blind spot: %s %s", path, *blind_spot);
    }
    /* A forked child lists its modules by address, so there this is a guess. */
    if (plan->exports_malloc && !plan->is_libc && !ingest->allocator_binary_id &&
        !(module->flags & WIRE_MODULE_OPENED) &&
        (!ingest->patches.past_libc || strcmp(ingest->process.origin, "fork") == 0)) {
        ingest->allocator_binary_id = binary_id;
        ingest->allocator_is_program = plan->is_program;
    }
    doubt_heaps(ingest, plan, binary_id, !is_inherited);
    if (!(module->flags & WIRE_MODULE_WANTS_PATCHES) || ingest->patches.count > WIRE_MAX_PATCHES)
        ingest->patches.past_libc |= plan->is_libc;
    else
        place_patches(ingest, plan, module->bias);
}

void ingest_load(struct ingest *ingest, const struct lane *lane, const struct wire_module *module, const char *path)
{
    struct module_file file = {ingest->process.pid, ingest->user, *module, path};
    bool opened = (module->flags & WIRE_MODULE_OPENED) && lane->thread;

    if (module->flags & WIRE_MODULE_OLD) {
        if (!ingest->maps.text)
            process_maps_read(&ingest->maps, ingest->process.pid);
        module_file_check_against_mapping(&file, &ingest->maps);
    }
    struct module_row row = {
        .process_id = ingest->process.id,
        .binary_id = catalog_add_binary(ingest->services.catalog, &file),
        .loaded_ms = ingest->ledger.ms,
        .unloaded_ms = STORE_UNKNOWN,
        .stack_id = opened ? ingest->threads.items[lane->thread - 1].loader_stack_id : 0,
    };
    address_space_load(&ingest->space, row, module, &ingest->rows);
    plan(ingest, module, row.binary_id);
}

void ingest_answer(struct ingest *ingest, uint32_t question)
{
    struct patch_list *patches = &ingest->patches;

    if (patches->count > WIRE_MAX_PATCHES) {
        ingest_warn(ingest, true,
                    "blind spot: its modules have more than the %d allocator functions that can be patched",
                    WIRE_MAX_PATCHES);
        patches->count = WIRE_MAX_PATCHES;
    }
    VECTOR_EACH (patch, patches)
        patch->question = question;
    ingest->source->methods->answer(ingest->source, question, patches->items, patches->count);
    ingest->answered_with_patches = patches->count;
    free(patches->items);
    *patches = (struct patch_list){.past_libc = patches->past_libc};
}
