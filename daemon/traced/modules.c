#include "daemon/traced/modules.h"

#include "base/search.h"

/* Returns how many modules start at or below `address`. */
static size_t count_below(const struct modules *modules, uint64_t address)
{
    return BINARY_SEARCH(index, modules->loaded.count, modules->loaded.items[index].row.start <= address);
}

const struct loaded_module *modules_find_by_address(const struct modules *modules, uint64_t address)
{
    size_t below = count_below(modules, address);

    return below && address < modules->loaded.items[below - 1].row.end ? &modules->loaded.items[below - 1] : NULL;
}

void modules_load(struct modules *modules, struct module_row row, const struct wire_module *module)
{
    size_t index = count_below(modules, module->start);
    size_t later = modules->loaded.count - index;

    row.number = ++modules->load_count;
    row.start = module->start;
    row.end = module->end;
    batch_put_module(modules->rows, &row);
    map_put(&modules->binary_ids, row.binary_id, 1);
    VECTOR_ADD(&modules->loaded);
    struct loaded_module *place = modules->loaded.items + index;
    memmove(place + 1, place, later * sizeof *place);
    *place = (struct loaded_module){row, module->bias};
    if (module->flags & WIRE_MODULE_TRACER)
        modules->tracer = *module;
}

bool modules_unload(struct modules *modules, uint64_t start, int64_t ms)
{
    size_t below = count_below(modules, start);

    if (!below || modules->loaded.items[below - 1].row.start != start)
        return false;
    struct loaded_module *module = &modules->loaded.items[below - 1];
    module->row.unloaded_ms = ms;
    batch_put_module(modules->rows, &module->row);
    memmove(module, module + 1, (modules->loaded.count - below) * sizeof *module);
    modules->loaded.count--;
    return true;
}

void modules_deinit(struct modules *modules)
{
    VECTOR_FREE(&modules->loaded);
    map_deinit(&modules->binary_ids);
}
