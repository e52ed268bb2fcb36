#include "daemon/module_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/memory.h"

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

char *module_file_identity(const struct wire_module *module, const char *path)
{
    AUTO_FREE char *build_id = module_file_build_id(module);

    return text_format("%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s", module->device, module->inode,
                       module->size, module->modified_ns, build_id ? build_id : "",
                       module->inode ? basename(path) : path);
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

/* Every process on this kernel has the same one. */
static struct binary *open_vdso(struct error *error)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

    if (image)
        return binary_open_image(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, error);
    error_set(error, "memtrackd has no vDSO to read");
    return NULL;
}

static struct binary *open_candidate(const char *candidate, const struct wire_module *module, const char *path,
                                     struct error *error)
{
    struct binary_identity identity = {module->inode, module->size, module->modified_ns, module->build_id_size, {0}};
    int descriptor = open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0) {
        error_set(error, "its file cannot be opened: %s", strerror(errno));
        return NULL;
    }
    memcpy(identity.build_id, module->build_id, module->build_id_size);
    return binary_open(descriptor, path, &identity, error);
}

struct binary *module_file_open(int32_t pid, const struct wire_module *module, const char *path, struct error *error)
{
    static const char own_files[] = "/proc/self/";

    if (module->flags & WIRE_MODULE_VDSO)
        return open_vdso(error);
    /* The path means what it meant to the process, which may have its own root, or have loaded from a memfd. */
    AUTO_FREE char *as_seen = strncmp(path, own_files, strlen(own_files)) == 0
                                  ? text_format("/proc/%d/%s", pid, path + strlen(own_files))
                                  : text_format("/proc/%d/root%s", pid, path);
    struct binary *binary = open_candidate(as_seen, module, path, error);
    return binary ? binary : open_candidate(path, module, path, error);
}
