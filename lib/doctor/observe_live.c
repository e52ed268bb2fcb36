#include "doctor/observe.h"

#include <fcntl.h>
#include <limits.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"

enum { MAX_MODULES = 1 << 14 };

/* The start of glibc's private _rtld_global. It is trusted only if its first link map is that of the public list. */
struct first_namespace {
    uint64_t first_link_map;
    uint32_t count;
    uint64_t global_scope;
};

struct scope_header {
    uint64_t link_maps;
    uint32_t count;
};

struct inspection {
    struct model *model;
    const struct process_maps *maps;
    const struct object *loader;
    uint64_t loader_bias;
};

static const struct object *read_mapped(const struct inspection *inspection, const struct process_mapping *mapping,
                                        struct file_error *failure)
{
    const struct model *model = inspection->model;

    return elf_cache_read(model->elf_cache, process_open_mapped_file(model->pid, mapping, NULL), mapping->path,
                          failure);
}

static struct observation *add_observation(struct inspection *inspection, const struct process_mapping *mapping,
                                           const char *path)
{
    struct observation *observation = VECTOR_ADD(&inspection->model->observations);
    struct file_error failure;

    *observation = (struct observation){
        .path = text_copy(path), .object = read_mapped(inspection, mapping, &failure), .unloaded_ms = STILL_LOADED};
    if (!observation->object)
        observation->obstacle =
            mapping->deleted ? text_format("%s has been deleted or replaced", path) : text_copy(failure.error.message);
    return observation;
}

static void find_loader(struct inspection *inspection)
{
    struct file_error ignored;

    VECTOR_EACH (mapping, &inspection->maps->mappings) {
        if (mapping->offset || !text_starts_with(basename(mapping->path), "ld"))
            continue;
        const struct object *object = read_mapped(inspection, mapping, &ignored);
        if (object && object_is_loader(object)) {
            inspection->loader = object;
            inspection->loader_bias = mapping->start - object->first_address;
            return;
        }
    }
}

static bool read_loader_variable(const struct inspection *inspection, const char *name, void *bytes, size_t size)
{
    const GElf_Sym *symbol = inspection->loader ? object_find_export(inspection->loader, name, NULL) : NULL;

    return symbol && model_read_memory(inspection->model, inspection->loader_bias + symbol->st_value, bytes, size);
}

static bool observe_link_maps(struct inspection *inspection)
{
    struct r_debug list;
    struct link_map entry;

    if (!read_loader_variable(inspection, "_r_debug", &list, sizeof list))
        return false;
    uint64_t next = (uintptr_t)list.r_map;
    for (size_t count = 0; count < MAX_MODULES && model_read_memory(inspection->model, next, &entry, sizeof entry);
         count++) {
        const struct process_mapping *mapping = process_maps_find(inspection->maps, (uintptr_t)entry.l_ld);
        uint64_t address = next;
        char name[PATH_MAX] = "";

        next = (uintptr_t)entry.l_next;
        if (!mapping || !mapping->inode)
            continue;
        bool has_name = pread(inspection->model->memory, name, sizeof name - 1, (off_t)entry.l_name) > 0;
        struct observation *observation =
            add_observation(inspection, mapping, has_name && name[0] == '/' ? name : mapping->path);
        observation->bias = entry.l_addr;
        observation->link_map = address;
    }
    return inspection->model->observations.count;
}

/* A fallback for when the loader's list cannot be read. The kernel hands out addresses from the top down, so a higher
 * module was usually loaded earlier. */
static void observe_mappings(struct inspection *inspection)
{
    struct model *model = inspection->model;
    CLEANUP(map_deinit) struct map seen = {0};

    model->is_unordered = true;
    for (size_t left = inspection->maps->mappings.count; left; left--) {
        const struct process_mapping *mapping = &inspection->maps->mappings.items[left - 1];

        if (!mapping->inode || mapping->shared || !(mapping->protection & PROT_EXEC) || map_get(&seen, mapping->inode))
            continue;
        map_put(&seen, mapping->inode, 1);
        struct observation added = *add_observation(inspection, mapping, mapping->path);
        if (added.object && added.object->is_program) {
            memmove(model->observations.items + 1, model->observations.items,
                    (model->observations.count - 1) * sizeof added);
            model->observations.items[0] = added;
        }
    }
}

static struct module *find_by_link_map(const struct model *model, uint64_t link_map)
{
    VECTOR_EACH (module, &model->modules)
        if ((*module)->observation->link_map == link_map)
            return *module;
    return NULL;
}

/* The loader's global scope is the only record of what was opened with RTLD_GLOBAL. */
static void read_global_scope(const struct inspection *inspection)
{
    struct model *model = inspection->model;
    AUTO_FREE_VECTOR module_set global = {0};
    struct first_namespace first;
    struct scope_header scope;

    if (!read_loader_variable(inspection, "_rtld_global", &first, sizeof first) ||
        first.first_link_map != model->observations.items[0].link_map ||
        !model_read_memory(inspection->model, first.global_scope, &scope, sizeof scope) || !scope.count ||
        scope.count > MAX_MODULES)
        return;
    for (size_t index = 0; index < scope.count; index++) {
        uint64_t link_map = 0;
        bool is_read = model_read_memory(model, scope.link_maps + index * sizeof link_map, &link_map, sizeof link_map);
        struct module *module = is_read ? find_by_link_map(model, link_map) : NULL;

        if (!module)
            return;
        *VECTOR_ADD(&global) = module;
    }
    model->global.count = 0;
    VECTOR_EACH (module, &global)
        *VECTOR_ADD(&model->global) = *module;
    model->knows_global = true;
}

bool live_build_model(struct model *model, struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    struct inspection inspection = {.model = model, .maps = &maps};

    if (!proc_state(model->pid))
        return error_set(error, "there is no process %d; for one that was recorded, name the recording too",
                         model->pid);
    if (!process_maps_read(&maps, model->pid) && proc_status_number(model->pid, "VmSize"))
        return error_set(error, "cannot read the mappings of process %d; run this as its user, or as root", model->pid);
    model->memory = proc_open(model->pid, O_RDONLY, "mem");
    find_loader(&inspection);
    model->has_memory = observe_link_maps(&inspection);
    if (!model->has_memory) {
        cleanup_close(&model->memory);
        observe_mappings(&inspection);
    }
    if (!model->observations.count)
        return error_set(error, "process %d has ended or is a kernel thread; name a running program", model->pid);
    model_follow_observations(model);
    if (model->has_memory)
        read_global_scope(&inspection);
    return true;
}
