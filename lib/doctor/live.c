#include "doctor/live.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"

enum { MAX_MODULES = 1 << 14 };

/* How glibc's private _rtld_global begins. What it leads to is checked against the public list before it is used. */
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
    struct live_memory *memory;
    struct process_maps maps;
    const struct object *loader;
    uint64_t loader_bias;
};

bool live_memory_read(const struct live_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory->descriptor, bytes, size, (off_t)address) == (ssize_t)size;
}

void live_memory_deinit(struct live_memory *memory)
{
    cleanup_close(&memory->descriptor);
}

static void inspection_deinit(struct inspection *inspection)
{
    process_maps_deinit(&inspection->maps);
}

static const struct object *read_mapped(const struct inspection *inspection, const struct process_mapping *mapping,
                                        struct file_error *failure)
{
    const struct model *model = inspection->model;

    return elf_cache_read(model->elf_cache, process_open_mapped_file(model->pid, mapping, NULL), mapping->path,
                          failure);
}

static struct sighting *add_sighting(struct inspection *inspection, const struct process_mapping *mapping,
                                     const char *path)
{
    struct sighting *sighting = VECTOR_ADD(&inspection->model->sightings);
    struct file_error failure;

    *sighting = (struct sighting){
        .path = text_copy(path), .object = read_mapped(inspection, mapping, &failure), .unloaded_ms = STILL_LOADED};
    if (!sighting->object)
        sighting->obstacle =
            mapping->deleted ? text_format("%s has been deleted or replaced", path) : text_copy(failure.error.message);
    return sighting;
}

static void find_loader(struct inspection *inspection)
{
    struct file_error ignored;

    VECTOR_EACH (mapping, &inspection->maps.mappings) {
        const struct object *object = !mapping->offset && text_starts_with(basename(mapping->path), "ld")
                                          ? read_mapped(inspection, mapping, &ignored)
                                          : NULL;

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

    return symbol && live_memory_read(inspection->memory, inspection->loader_bias + symbol->st_value, bytes, size);
}

static bool sight_link_maps(struct inspection *inspection)
{
    struct r_debug list;
    struct link_map entry;

    if (!read_loader_variable(inspection, "_r_debug", &list, sizeof list))
        return false;
    uint64_t address = (uintptr_t)list.r_map;
    for (size_t count = 0; count < MAX_MODULES && live_memory_read(inspection->memory, address, &entry, sizeof entry);
         count++, address = (uintptr_t)entry.l_next) {
        const struct process_mapping *mapping = process_maps_find(&inspection->maps, (uintptr_t)entry.l_ld);
        char name[PATH_MAX] = "";

        if (!mapping || !mapping->inode)
            continue;
        bool has_name = pread(inspection->memory->descriptor, name, sizeof name - 1, (off_t)entry.l_name) > 0;
        struct sighting *sighting =
            add_sighting(inspection, mapping, has_name && name[0] == '/' ? name : mapping->path);
        sighting->bias = entry.l_addr;
        sighting->link_map = address;
    }
    return inspection->model->sightings.count;
}

/* The kernel hands out addresses from the top down, so the higher module was mostly loaded earlier. */
static void sight_mappings(struct inspection *inspection)
{
    struct model *model = inspection->model;
    CLEANUP(map_deinit) struct map seen = {0};

    model->is_unordered = true;
    for (size_t index = inspection->maps.mappings.count; index--;) {
        const struct process_mapping *mapping = &inspection->maps.mappings.items[index];

        if (!mapping->inode || mapping->shared || !(mapping->protection & PROT_EXEC) || map_get(&seen, mapping->inode))
            continue;
        map_put(&seen, mapping->inode, 1);
        struct sighting added = *add_sighting(inspection, mapping, mapping->path);
        if (added.object && added.object->is_program) {
            memmove(model->sightings.items + 1, model->sightings.items, (model->sightings.count - 1) * sizeof added);
            model->sightings.items[0] = added;
        }
    }
}

static struct member *find_by_link_map(const struct model *model, uint64_t link_map)
{
    VECTOR_EACH (member, &model->members)
        if ((*member)->sighting->link_map == link_map)
            return *member;
    return NULL;
}

/* This is the only record of what was opened with RTLD_GLOBAL. */
static void read_global_scope(const struct inspection *inspection)
{
    struct model *model = inspection->model;
    CLEANUP(member_list_deinit) struct member_list global = {0};
    struct first_namespace first;
    struct scope_header scope;

    if (!read_loader_variable(inspection, "_rtld_global", &first, sizeof first) ||
        first.first_link_map != model->sightings.items[0].link_map ||
        !live_memory_read(inspection->memory, first.global_scope, &scope, sizeof scope) || !scope.count ||
        scope.count > MAX_MODULES)
        return;
    for (size_t index = 0; index < scope.count; index++) {
        uint64_t link_map = 0;

        if (!live_memory_read(inspection->memory, scope.link_maps + index * sizeof link_map, &link_map,
                              sizeof link_map) ||
            !(*VECTOR_ADD(&global) = find_by_link_map(model, link_map)))
            return;
    }
    model->global.count = 0;
    VECTOR_EACH (member, &global)
        *VECTOR_ADD(&model->global) = *member;
    model->knows_global = true;
}

bool live_build_model(struct model *model, struct live_memory *memory, struct error *error)
{
    CLEANUP(inspection_deinit) struct inspection inspection = {.model = model, .memory = memory};
    AUTO_FREE char *state = proc_status(model->pid, "State");
    AUTO_FREE char *path = text_format("/proc/%d/mem", model->pid);

    if (!state)
        return error_set(error, "there is no process %d; for one that was recorded, name the recording too",
                         model->pid);
    if (!process_maps_read(&inspection.maps, model->pid) && proc_status_number(model->pid, "VmSize"))
        return error_set(error, "cannot read the mappings of process %d; run this as its user, or as root", model->pid);
    memory->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    find_loader(&inspection);
    if (sight_link_maps(&inspection))
        model->memory = memory;
    else
        sight_mappings(&inspection);
    if (!model->sightings.count)
        return error_set(error, "process %d has ended or is a kernel thread; name a running program", model->pid);
    model_follow_sightings(model);
    if (model->memory)
        read_global_scope(&inspection);
    return true;
}
