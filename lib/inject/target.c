#include "inject/target.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"
#include "wire/protocol.h"

enum { MAX_MODULES = 1 << 16 };

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size)
{
    return pread(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The main thread may have ended before the others, and its files in /proc are then empty. */
static bool open_memory(struct target *target, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    proc_list_threads(target->pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (!process_maps_read(&target->maps, *tid))
            continue;
        target->live_tid = *tid;
        cleanup_close(&target->memory);
        target->memory = proc_open(*tid, O_RDWR, "mem");
        return target->memory >= 0 || error_set(error, "cannot open /proc/%d/mem: %s", *tid, strerror(errno));
    }
    return error_set(error, "it has ended");
}

/* Finds the loader's _r_debug, which lists the modules. Without AT_BASE, the loader was run as the program. */
static uint64_t find_debug_structure(const struct target *target)
{
    size_t size = 0;
    AUTO_FREE char *vector = proc_read(target->live_tid, "auxv", &size);
    const Elf64_auxv_t *entries = (const void *)vector;
    uint64_t values[AT_ENTRY + 1] = {0};

    for (size_t index = 0; vector && index < size / sizeof *entries; index++)
        if (entries[index].a_type < ARRAY_LENGTH(values))
            values[entries[index].a_type] = entries[index].a_un.a_val;
    const struct process_mapping *header =
        process_maps_find(&target->maps, values[AT_BASE] ? values[AT_BASE] : values[AT_PHDR]);
    CLEANUP(code_image_deinit) struct code_image loader = {0};
    if (!header || !code_image_init_memory(&loader, byte_reader_of_descriptor(target->memory), header->start))
        return 0;
    return code_image_find_export(&loader, "_r_debug");
}

/* Returns the mapping with the module's ELF header: one from the start of the file, below the dynamic section. */
static const struct process_mapping *open_image(const struct target *target, const struct link_map *entry,
                                                struct code_image *image)
{
    const struct process_mapping *dynamic = process_maps_find(&target->maps, (uint64_t)entry->l_ld);

    for (ptrdiff_t index = dynamic ? dynamic - target->maps.mappings.items : -1; index >= 0; index--) {
        const struct process_mapping *mapping = &target->maps.mappings.items[index];

        if (mapping->start < entry->l_addr)
            break;
        if (mapping->offset || mapping->inode != dynamic->inode)
            continue;
        if (code_image_init_memory(image, byte_reader_of_descriptor(target->memory), mapping->start) &&
            image->bias == entry->l_addr)
            return mapping;
        code_image_deinit(image);
    }
    return NULL;
}

static void plan_module(const struct target *target, struct target_module *module, const struct process_mapping *header)
{
    int descriptor = header->inode ? process_open_mapped_file(target->live_tid, header, NULL) : -1;
    struct error ignored;
    struct elf_file *file = descriptor < 0 ? NULL : elf_file_create(descriptor, header->path, &ignored);
    CLEANUP(code_image_deinit) struct code_image from_file = {0};

    /* The file is preferred to the memory: it has .symtab, and has the code as it was before any earlier patch. */
    hook_plan_init(&module->plan, target->rules,
                   file && code_image_init_file(&from_file, file) ? &from_file : &module->image,
                   basename(header->path));
    elf_file_destroy(file);
}

static void choose_role(struct target *target, struct target_module *module)
{
    const char *soname = module->image.soname ? module->image.soname : "";

    /* Before glibc 2.34, libc's functions and locks are spread over these three. */
    if (text_starts_with(soname, "libc.so.") || text_starts_with(soname, "libpthread.so.") ||
        text_starts_with(soname, "libdl.so."))
        module->role = MODULE_LIBC;
    else if (text_starts_with(soname, "ld-linux"))
        module->role = MODULE_LOADER;
    else if (strcmp(soname, WIRE_TRACER_NAME) == 0)
        module->role = MODULE_TRACER;
    else if (module->plan.exports_malloc)
        module->role = MODULE_ALLOCATOR;
    if (module->role != MODULE_ALLOCATOR || !module->image.is_program)
        return;
    reachable_code_deinit(&target->allocator_code);
    if (!reachable_code_init(&target->allocator_code, &module->image))
        return;
    module->role = MODULE_PROGRAM_WITH_ALLOCATOR;
    VECTOR_EACH (patch, &module->plan.patches)
        if (patch->heap_kind != WIRE_KIND_POOL)
            reachable_code_add(&target->allocator_code, &module->image, patch->entry);
}

static bool describe_module(struct target *target, const struct link_map *entry, struct target_module *module)
{
    const struct process_mapping *header = open_image(target, entry, &module->image);

    if (!header)
        return false;
    module->start = header->start;
    /* A module is taken to end with its code, since other modules may lie between the loader's code and its data. */
    VECTOR_EACH (segment, &module->image.segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            module->end = MAX(module->end, module->image.bias + segment->p_vaddr + segment->p_memsz);
    code_image_find_function_table(&module->image, &module->functions);
    plan_module(target, module, header);
    choose_role(target, module);
    return true;
}

static void forget_modules(struct target *target)
{
    VECTOR_EACH (module, &target->modules) {
        code_image_deinit(&module->image);
        hook_plan_deinit(&module->plan);
    }
    VECTOR_FREE(&target->modules);
}

bool target_read_modules(struct target *target, struct error *error)
{
    struct r_debug debug = {0};

    forget_modules(target);
    if (!open_memory(target, error))
        return false;
    target_read(target, find_debug_structure(target), &debug, sizeof debug);
    struct link_map entry = {.l_next = debug.r_map};
    for (size_t count = 0; count < MAX_MODULES && entry.l_next; count++) {
        struct target_module module = {0};

        if (!target_read(target, (uint64_t)entry.l_next, &entry, sizeof entry))
            break;
        if (describe_module(target, &entry, &module))
            *VECTOR_ADD(&target->modules) = module;
    }
    return target_find_module(target, MODULE_LIBC) ||
           error_set(error, "it has not loaded glibc, which the tracer needs; link it against glibc dynamically");
}

void target_deinit(struct target *target)
{
    forget_modules(target);
    reachable_code_deinit(&target->allocator_code);
    process_maps_deinit(&target->maps);
    cleanup_close(&target->memory);
}

bool target_is_stale(const struct target *target)
{
    char byte = 0;

    return !target_read(target, target_find_module(target, MODULE_LIBC)->start, &byte, sizeof byte);
}

const struct target_module *target_module_at(const struct target *target, uint64_t address)
{
    VECTOR_EACH (module, &target->modules)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

const struct target_module *target_find_module(const struct target *target, enum module_role role)
{
    VECTOR_EACH (module, &target->modules)
        if (module->role == role)
            return module;
    return NULL;
}

uint64_t target_find_export(const struct target *target, enum module_role role, const char *name)
{
    VECTOR_EACH (module, &target->modules) {
        uint64_t address = module->role == role ? code_image_find_export(&module->image, name) : 0;

        if (address)
            return address;
    }
    return 0;
}

void target_list_patches(const struct target *target, bool checks, struct patch_list *patches)
{
    VECTOR_EACH (module, &target->modules) {
        if (module->plan.exports_malloc && !module->plan.is_libc && !patches->past_libc)
            checks = false;
        hook_plan_place(&module->plan, module->image.bias, patches);
    }
    VECTOR_EACH (module, &target->modules)
        if (checks && !module->plan.is_libc)
            hook_plan_place_checks(&module->plan, module->image.bias, patches);
}
