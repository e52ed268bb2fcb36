/* The files that have been read, each once, and the doctor rules with which they are judged. Files are only ever read:
 * nothing here maps one or runs it. */
#pragma once

#include "doctor/object.h"
#include "doctor/rules.h"
#include "hooks/rules.h"

struct elf_cache {
    struct doctor_rules doctor_rules;
    struct hook_rules rules;
    VECTOR(struct object *) objects;
};

void elf_cache_init(struct elf_cache *elf_cache);
void elf_cache_deinit(struct elf_cache *elf_cache);

/* The loader searches on past a file that is absent or foreign, and gives up at one that is unusable. */
enum file_fault { FILE_ABSENT, FILE_FOREIGN, FILE_UNUSABLE };

struct file_error {
    enum file_fault fault;
    struct error error; /* the cause alone */
};

/* Takes the descriptor, which is -1 with errno set if the file could not be opened. The elf cache owns the result. */
const struct object *elf_cache_read(struct elf_cache *elf_cache, int descriptor, const char *path,
                                    struct file_error *failure);
/* `path` means what it does to the process `pid`, or to this one if that is 0. */
const struct object *elf_cache_open(struct elf_cache *elf_cache, int32_t pid, const char *path,
                                    struct file_error *failure);
