/* The target is the process to be attached to. Its modules, and the patches they need, are read while it runs. */
#pragma once

#include "elf/reachable_code.h"
#include "hooks/plan.h"
#include "process/maps.h"

enum module_role {
    MODULE_ORDINARY,
    MODULE_LIBC,
    MODULE_LOADER,
    MODULE_TRACER,
    MODULE_ALLOCATOR,
    MODULE_PROGRAM_WITH_ALLOCATOR, /* the target's `allocator_code` says which part is which */
};

struct target_module {
    uint64_t start;
    uint64_t end;
    enum module_role role;
    struct code_image image;
    struct function_table functions; /* its count is 0 if the module has no such table */
    struct hook_plan plan;
};

/* Set the first two fields, set `memory` to -1, and zero the rest. */
struct target {
    int32_t pid;
    const struct hook_rules *rules;
    int32_t live_tid; /* a thread that has not ended, under whose id /proc shows the process */
    int memory;       /* a descriptor of /proc/PID/mem */
    struct process_maps maps;
    VECTOR(struct target_module) modules; /* in the loader's order */
    struct reachable_code allocator_code;
};

/* Reads the modules, or reads them again. Fails while the loader has yet to set the process up. */
bool target_read_modules(struct target *target, struct error *error);
void target_deinit(struct target *target);
/* Whether the process has ended or run another program since its modules were read. */
bool target_is_stale(const struct target *target);

/* These return NULL or 0 if there is none. */
const struct target_module *target_module_at(const struct target *target, uint64_t address);
const struct target_module *target_find_module(const struct target *target, enum module_role role);
uint64_t target_find_export(const struct target *target, enum module_role role, const char *name);

/* With `checks`, this adds the patches on C++ operators that --check needs, if glibc serves malloc. */
void target_list_patches(const struct target *target, bool checks, struct patch_list *patches);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size);
bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size);
