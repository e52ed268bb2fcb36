#include "snapshot/holders/paths_starts.h"

#include <limits.h>

#include "base/sort.h"
#include "snapshot/python/dicts.h"
#include "snapshot/python/strings.h"

enum { MOST_MODULES = 1 << 17, MOST_MODULE_TABLES = 1 << 10, SHORT_NAME = 32 };

struct start_finder {
    struct path_starts *starts;
    struct python_heap *python;
    const struct python_frames *frames;
    VECTOR(struct path_module) main_modules;
};

static bool is_named(struct python_heap *python, uint64_t dict, const char *name)
{
    char text[SHORT_NAME];

    return python_string_read(python, python_dict_get(python, dict, "__name__"), text, sizeof text) &&
           strcmp(text, name) == 0;
}

static enum code_owner find_owner(struct python_heap *python, uint64_t dict)
{
    static const char *const library_folders[] = {"-packages/", "/lib/python3", "/lib64/python3"};
    char file[PATH_MAX];

    if (is_named(python, dict, "sys") || is_named(python, dict, "builtins"))
        return CODE_OF_INTERPRETER;
    if (!python_string_read(python, python_dict_get(python, dict, "__file__"), file, sizeof file))
        return CODE_OF_LIBRARY;
    for (size_t index = 0; index < ARRAY_LENGTH(library_folders); index++)
        if (strstr(file, library_folders[index]))
            return CODE_OF_LIBRARY;
    return CODE_OF_USER;
}

static void add_module(struct path_starts *starts, const struct path_module *module)
{
    if (map_get(&starts->module_numbers, module->dict_node))
        return;
    *VECTOR_ADD(&starts->modules) = *module;
    map_put(&starts->module_numbers, module->dict_node, (uint32_t)starts->modules.count);
    if (module->node)
        map_put(&starts->module_numbers, module->node, (uint32_t)starts->modules.count);
}

/* An import that ends moves its module to the end of sys.modules. __main__ never ends, so it is put there. */
static void note_module(struct start_finder *finder, uint32_t node, uint64_t dict)
{
    struct python_heap *python = finder->python;
    struct path_module module = {node, path_node_of_object(python->map, dict), dict, CODE_OF_USER};

    if (!module.dict_node || map_get(&finder->starts->module_numbers, module.dict_node))
        return;
    if (is_named(python, dict, "__main__") || is_named(python, dict, "__mp_main__")) {
        *VECTOR_ADD(&finder->main_modules) = module;
        return;
    }
    module.owner = find_owner(python, dict);
    add_module(finder->starts, &module);
}

static bool is_module(const struct python_heap *python, const struct heap_block *block)
{
    const struct python_type *type = python_type_of_block(python, block);

    return block->is_object && !block->is_free && type && type->kind == PYTHON_MODULE;
}

static bool note_listed_module(void *context, uint64_t key UNUSED, uint64_t value)
{
    struct start_finder *finder = context;
    struct python_heap *python = finder->python;
    uint32_t node = path_node_of_object(python->map, value);

    if (is_module(python, &python->map->blocks.items[node]))
        note_module(finder, node, python_instance_dict(python, value));
    return finder->starts->modules.count < MOST_MODULES;
}

/* Each interpreter has a module sys of its own. */
static void find_listed_modules(struct start_finder *finder)
{
    struct python_heap *python = finder->python;
    struct map *tables = &finder->starts->module_tables;

    VECTOR_EACH (block, &python->map->blocks) {
        if (!is_module(python, block) || tables->count == MOST_MODULE_TABLES)
            continue;
        uint64_t dict = python_instance_dict(python, heap_block_object(block));
        uint64_t table = is_named(python, dict, "sys") ? python_dict_get(python, dict, "modules") : 0;
        uint32_t node = path_node_of_object(python->map, table);
        if (node && !map_get(tables, node)) {
            map_put(tables, node, true);
            python_dict_visit(python, table, note_listed_module, finder);
        }
    }
}

static void add_main_modules(struct start_finder *finder)
{
    VECTOR_EACH (module, &finder->main_modules)
        add_module(finder->starts, module);
    VECTOR_FREE(&finder->main_modules);
}

static void find_modules(struct start_finder *finder)
{
    find_listed_modules(finder);
    add_main_modules(finder);
    VECTOR_EACH (local, &finder->frames->locals) {
        if (local->slot.role == SLOT_GLOBALS) {
            note_module(finder, 0, local->slot.object);
            add_main_modules(finder);
        }
    }
}

enum code_owner path_starts_owner_of(const struct path_starts *starts, const struct heap_map *map,
                                     const struct python_local *local)
{
    const struct path_module *module = path_starts_module(starts, heap_map_find(map, local->globals));

    return module && module->owner != CODE_OF_USER ? CODE_OF_LIBRARY : CODE_OF_USER;
}

struct ranked_local {
    bool is_unnamed;
    enum code_owner owner;
    uint32_t depth;
    uint32_t index;
};

static int compare_locals(const void *left, const void *right)
{
    const struct ranked_local *one = left;
    const struct ranked_local *other = right;

    return ASCENDING(one->is_unnamed, other->is_unnamed) ?: ASCENDING(one->owner, other->owner)
           ?: ASCENDING(one->depth, other->depth) ?: ASCENDING(one->index, other->index);
}

static void rank_locals(struct path_starts *starts, const struct heap_map *map, const struct python_frames *frames)
{
    AUTO_FREE_VECTOR VECTOR(struct ranked_local) ranks = {0};

    VECTOR_EACH (local, &frames->locals)
        *VECTOR_ADD(&ranks) =
            (struct ranked_local){local->slot.role != SLOT_VARIABLE, path_starts_owner_of(starts, map, local),
                                  local->depth, (uint32_t)(local - frames->locals.items)};
    VECTOR_SORT(&ranks, compare_locals);
    VECTOR_EACH (rank, &ranks) {
        uint32_t node = heap_map_find(map, frames->locals.items[rank->index].slot.object);
        const struct heap_block *block = &map->blocks.items[node];

        if (node && !block->is_free && block->origin != ORIGIN_GLOBAL && !map_get(&starts->local_numbers, node)) {
            map_put(&starts->local_numbers, node, rank->index + 1);
            *VECTOR_ADD(&starts->ranked_locals) = rank->index;
        }
    }
}

static void add_state(struct path_starts *starts, const struct heap_map *map, uint64_t address)
{
    uint32_t node = heap_map_find(map, address);

    if (node)
        *VECTOR_FOR_KEY(&starts->states, &starts->state_numbers, node) = node;
}

void path_starts_init(struct path_starts *starts, struct python_heap *python, const struct python_frames *frames,
                      const struct object_graph *graph)
{
    for (size_t index = 0; index < graph->thread_roots.count; index++)
        map_put(&starts->thread_numbers, graph->thread_roots.items[index].node, (uint32_t)index + 1);
    if (!python->layout)
        return;
    find_modules(&(struct start_finder){.starts = starts, .python = python, .frames = frames});
    rank_locals(starts, python->map, frames);
    add_state(starts, python->map, python->runtime);
    VECTOR_EACH (thread, &frames->threads) {
        add_state(starts, python->map, *thread);
        add_state(starts, python->map, memory_source_word(python->source, *thread + PYTHON_THREAD_INTERPRETER));
    }
}

void path_starts_deinit(struct path_starts *starts)
{
    VECTOR_FREE(&starts->modules);
    VECTOR_FREE(&starts->ranked_locals);
    map_deinit(&starts->module_numbers);
    map_deinit(&starts->local_numbers);
    map_deinit(&starts->thread_numbers);
    map_deinit(&starts->module_tables);
    VECTOR_FREE(&starts->states);
    map_deinit(&starts->state_numbers);
}
