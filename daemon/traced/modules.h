/* The modules that one process image has loaded. Each load and unload adds the module's row to a batch. */
#pragma once

#include "daemon/symbols/stack_table.h"

struct loaded_module {
    struct module_row row;
    uint64_t bias; /* what was added to the addresses in its file */
};

/* Start with `stack_table` and `rows`, and zeros. */
struct modules {
    struct stack_table *stack_table; /* it has their files */
    struct batch *rows;
    VECTOR(struct loaded_module) loaded; /* sorted by address */
    uint32_t load_count;
    struct map binary_ids;        /* of every file that was ever loaded, as a set */
    struct wire_module tracer;    /* libmemtrack.so */
    uint32_t allocator_binary_id; /* of the module that serves malloc, or 0 if that is libc */
    bool allocator_is_program;    /* that module is the executable */
};

/* Fills in the row's number and addresses. */
void modules_load(struct modules *modules, struct module_row row, const struct wire_module *module);
/* Returns whether a module started at that address. */
bool modules_unload(struct modules *modules, uint64_t start, int64_t ms);
/* Returns NULL for an address outside all modules. */
const struct loaded_module *modules_find_by_address(const struct modules *modules, uint64_t address);
void modules_deinit(struct modules *modules);

static inline const struct stack_table_binary *modules_binary(const struct modules *modules,
                                                              const struct loaded_module *module)
{
    return stack_table_binary(modules->stack_table, module->row.binary_id);
}
