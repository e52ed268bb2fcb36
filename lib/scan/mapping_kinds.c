#include "scan/mapping_kinds.h"

#include "base/text.h"

static bool starts_with_any(const char *path, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(path, *prefixes))
        prefixes++;
    return *prefixes;
}

bool mapping_is_hugetlb(const struct process_mapping *mapping)
{
    return starts_with_any(mapping->path, (const char *const[]){"/anon_hugepage", "/dev/hugepages", NULL});
}

/* A SysV segment's inode is its id, which may be 0. */
bool mapping_is_plain_memory(const struct process_mapping *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem", NULL};

    return starts_with_any(mapping->path, prefixes) || mapping_is_hugetlb(mapping);
}

bool mapping_is_anonymous(const struct process_mapping *mapping)
{
    return !mapping->inode ||
           starts_with_any(mapping->path, (const char *const[]){"/dev/zero", "/anon_hugepage", NULL});
}

/* Drivers also hand out mappings through files that have no path. The rings of io_uring are ordinary pages, and may
 * have the only pointer to a request. */
bool mapping_is_device(const struct process_mapping *mapping)
{
    static const char *const prefixes[] = {"[v", "/sys/", "/proc/", "/dev/", "/dmabuf:", "anon_inode:", NULL};

    return starts_with_any(mapping->path, prefixes) && !mapping_is_plain_memory(mapping) &&
           strcmp(mapping->path, "anon_inode:[io_uring]") != 0;
}

bool mapping_is_tracers(const struct process_mapping *mapping)
{
    return strcmp(mapping->path, "/memfd:memtrack") == 0;
}

bool mapping_is_brk_heap(const struct process_mapping *mapping)
{
    return strcmp(mapping->path, "[heap]") == 0;
}
