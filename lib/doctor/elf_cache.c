#include "doctor/elf_cache.h"

#include <errno.h>

#include "doctor/machine.h"
#include "process/files.h"

void elf_cache_deinit(struct elf_cache *elf_cache)
{
    VECTOR_FREE_EACH(&elf_cache->objects, object_destroy);
    hook_rules_deinit(&elf_cache->hook_rules);
}

static bool check_header(int descriptor, const char *path, GElf_Ehdr *header, struct file_error *failure)
{
    ssize_t size = pread(descriptor, header, sizeof *header, 0);

    if (size < SELFMAG || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_set(&failure->error, "%s is not an ELF file", path);
    if (size != sizeof *header)
        return error_set(&failure->error, "%s is damaged or cut short", path);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != NATIVE_ELF_DATA ||
        header->e_machine != machine_native().number) {
        failure->fault = FILE_FOREIGN;
        return error_set(&failure->error, "%s is 32-bit or for another architecture", path);
    }
    return header->e_type == ET_DYN || header->e_type == ET_EXEC ||
           error_set(&failure->error, "%s is neither a program nor a shared library", path);
}

/* `file` is NULL if it could not be parsed. */
static const struct object *add_object(struct elf_cache *elf_cache, struct elf_file *file, const char *path,
                                       bool is_program, struct error *error)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};
    struct object *object = file && code_image_init_file(&image, file) ? object_create(&image) : NULL;

    if (!object) {
        error_set(error, "%s is damaged or cut short", path);
        return NULL;
    }
    object->is_program |= is_program;
    if (!elf_cache->objects.count)
        hook_rules_add_built_in(&elf_cache->hook_rules);
    own_allocators_find(object, &image, &elf_cache->hook_rules);
    *VECTOR_ADD(&elf_cache->objects) = object;
    return object;
}

const struct object *elf_cache_read(struct elf_cache *elf_cache, int descriptor, const char *path,
                                    struct file_error *failure)
{
    AUTO_CLOSE int owned = descriptor;
    struct stat status;
    GElf_Ehdr header;

    failure->fault = FILE_UNUSABLE;
    if (owned < 0 || fstat(owned, &status) != 0) {
        failure->fault = FILE_ABSENT;
        error_set(&failure->error, "cannot open %s: %s", path,
                  errno == EINVAL ? "it is not a regular file" : strerror(errno));
        return NULL;
    }
    VECTOR_EACH (object, &elf_cache->objects)
        if ((*object)->device == status.st_dev && (*object)->inode == status.st_ino)
            return *object;
    if (!check_header(owned, path, &header, failure))
        return NULL;
    struct elf_file *file = elf_file_create(dup(owned), path, &failure->error);
    const struct object *object = add_object(elf_cache, file, path, header.e_type == ET_EXEC, &failure->error);
    elf_file_destroy(file);
    return object;
}

const struct object *elf_cache_open(struct elf_cache *elf_cache, int32_t pid, const char *path,
                                    struct file_error *failure)
{
    return elf_cache_read(elf_cache, process_open_path(pid, path, NULL), path, failure);
}
