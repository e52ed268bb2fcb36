/* The ELF files that the doctor has read, each only once, and the rules that find their allocators. */
#pragma once

#include "doctor/object.h"

/* All zeros is empty. */
struct elf_cache {
    struct hook_rules hook_rules; /* parsed when the first file is added */
    VECTOR(struct object *) objects;
};

void elf_cache_deinit(struct elf_cache *elf_cache);

/* The loader searches on past a file that is absent or foreign, and gives up at one that is unusable. */
enum file_fault { FILE_ABSENT, FILE_FOREIGN, FILE_UNUSABLE };

struct file_error {
    enum file_fault fault;
    struct error error; /* the cause, with no remedy */
};

/* Closes the descriptor, which is -1 with errno set if the file could not be opened. The cache owns the result. */
const struct object *elf_cache_read(struct elf_cache *elf_cache, int descriptor, const char *path,
                                    struct file_error *failure);
/* `path` is looked up as the process `pid` sees it, or as this process does if `pid` is 0. */
const struct object *elf_cache_open(struct elf_cache *elf_cache, int32_t pid, const char *path,
                                    struct file_error *failure);
