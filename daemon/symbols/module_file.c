#include "daemon/symbols/module_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "process/files.h"
#include "process/spare_descriptors.h"

char *module_file_build_id(const struct wire_module *module)
{
    enum { DIGITS_PER_BYTE = 2 };

    if (!module->build_id_size)
        return NULL;
    char *text = memory_allocate((size_t)module->build_id_size * DIGITS_PER_BYTE + 1, 1);
    for (size_t index = 0; index < module->build_id_size; index++)
        snprintf(text + index * DIGITS_PER_BYTE, DIGITS_PER_BYTE + 1, "%02x", module->build_id[index]);
    return text;
}

void module_file_check_against_mapping(struct module_file *file, const struct process_maps *maps)
{
    struct wire_module *module = &file->module;
    const struct process_mapping *mapping = process_maps_find(maps, module->start);

    if (mapping && mapping->inode && (mapping->deleted || mapping->inode != module->inode)) {
        module->inode = mapping->inode;
        module->size = 0;
        module->modified_ns = 0;
        /* The tracer's path may end in " (deleted)", or count from a folder that the process has since left. */
        if (text_starts_with(basename(file->path), basename(mapping->path)))
            file->path = mapping->path;
    }
}

char *module_file_identity(const struct module_file *file)
{
    const struct wire_module *module = &file->module;
    AUTO_FREE char *build_id = module_file_build_id(module);

    return text_format("%u %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s",
                       file->user ? file->user->uid : geteuid(), module->device, module->inode, module->size,
                       module->modified_ns, build_id ? build_id : "", module->size ? basename(file->path) : file->path);
}

char *module_file_tidy_path(const char *path)
{
    const char *name = basename(path);
    AUTO_FREE char *folder = text_format("%.*s", (int)(name - path), path);
    AUTO_FREE char *real_folder = strstr(folder, "/./") || strstr(folder, "/../") ? realpath(folder, NULL) : NULL;

    if (!real_folder)
        return text_copy(path);
    return text_format("%s/%s", strcmp(real_folder, "/") == 0 ? "" : real_folder, name);
}

/* Every process on this kernel has the same vDSO, so the daemon's own is read. */
static struct binary *open_vdso(struct error *error)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

    if (image)
        return binary_open_image(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, error);
    error_set(error, "memtrackd has no vDSO to read");
    return NULL;
}

/* Takes the descriptor, or -1 with errno. */
static struct binary *check_candidate(int descriptor, const struct module_file *file, struct error *error)
{
    const struct wire_module *module = &file->module;
    struct binary_identity identity = {module->inode, module->size, module->modified_ns, module->build_id_size, {0}};

    if (descriptor < 0) {
        error_set(error, "its file cannot be opened: %s", strerror(errno));
        return NULL;
    }
    memcpy(identity.build_id, module->build_id, module->build_id_size);
    return binary_open(descriptor, file->path, &identity, error);
}

struct binary *module_file_open(const struct module_file *file, struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    const struct process_mapping *mapping = NULL;

    if (file->module.flags & WIRE_MODULE_VDSO)
        return open_vdso(error);
    if (!spare_descriptors_are_free(SPARE_DESCRIPTORS)) {
        error_set(error, SPARE_DESCRIPTORS_ADVICE);
        return NULL;
    }
    struct binary *binary = check_candidate(process_open_path(file->pid, file->path, file->user), file, error);
    if (!binary && process_maps_read(&maps, file->pid))
        mapping = process_maps_find(&maps, file->module.start);
    if (mapping)
        binary = check_candidate(process_open_mapped_file(file->pid, mapping, file->user), file, error);
    return binary ? binary : check_candidate(process_open_path(getpid(), file->path, file->user), file, error);
}
