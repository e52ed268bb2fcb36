/* The modules that a process announces, and the patches that it gets for them. */
#include "daemon/ingest/ingest.h"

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
    if ((module->flags & WIRE_MODULE_WANTS_PATCHES) && ingest->patches.count <= WIRE_MAX_PATCHES)
        hook_plan_place(planner_plan(ingest->services.planner, row.binary_id), module->bias, &ingest->patches);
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
    VECTOR_FREE(patches);
}
