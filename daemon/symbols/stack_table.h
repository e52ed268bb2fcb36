/* What all the processes of a recording share: binaries, the addresses in them, and the tree of stacks. Addresses are
 * offsets into files, so they mean the same in every process and after any unload. Any thread may call these. */
#pragma once

#include "daemon/symbols/module_file.h"
#include "store/batch.h"
#include "store/write/append_state.h"

struct stack_table;

/* Takes the append state's binaries. */
struct stack_table *stack_table_create(struct append_state *append_state);
void stack_table_destroy(struct stack_table *table);

/* Opens the module's file at once, unless it is known, since it may soon be deleted. Returns the binary's id. */
uint32_t stack_table_add_binary(struct stack_table *table, const struct module_file *file);

struct python_line {
    const char *function;
    const char *file;
    uint32_t line;
};

/* Returns the id of an address, whose offset is what stack_table_python_line takes. */
uint32_t stack_table_add_python_line(struct stack_table *table, const struct python_line *line);
/* The texts last as long as the stack table. */
struct python_line stack_table_python_line(struct stack_table *table, uint64_t offset);

/* The offset of the marker between a worker thread's frames and its caller's. No other stack has this marker. */
#define STACK_TABLE_OTHER_THREAD WIRE_FRAME_NONE

enum { LIBRARY_SET_CAPACITY = 8 };

/* Libraries that a stack goes through. The interpreter, and the runtimes that all code calls, such as libc, are left
 * out. */
struct library_set {
    uint32_t count;
    uint32_t binary_ids[LIBRARY_SET_CAPACITY];
};

static inline bool library_set_has(const struct library_set *set, uint32_t binary_id)
{
    for (uint32_t index = 0; index < set->count; index++)
        if (set->binary_ids[index] == binary_id)
            return true;
    return false;
}

/* A full set stays as it is. */
static inline void library_set_add(struct library_set *set, uint32_t binary_id)
{
    if (set->count < LIBRARY_SET_CAPACITY && !library_set_has(set, binary_id))
        set->binary_ids[set->count++] = binary_id;
}

struct stack_outline {
    uint32_t python_node;         /* its innermost line of Python, or 0 */
    struct library_set libraries; /* of the frames inside that line, or of all if there is none */
    bool is_started_by_python;    /* the thread's first function is the interpreter's */
};

struct stack_outline stack_table_outline_stack(struct stack_table *table, uint32_t stack_id);
/* The innermost line that two stacks share, outside the standard library and installed packages; or 0. */
uint32_t stack_table_find_common_line(struct stack_table *table, uint32_t one, uint32_t other);
/* Whether a stack runs under an import, or under a well-known function that builds or loads a model. */
bool stack_table_is_set_up(struct stack_table *table, uint32_t stack_id);

struct stack_table_size {
    uint64_t addresses;
    uint64_t nodes;
};

/* The next four functions after these two are called with the table locked. */
void stack_table_lock(struct stack_table *table);
void stack_table_unlock(struct stack_table *table);
/* With binary 0, the offset is a wire_marker, or an address outside all modules. */
uint32_t stack_table_find_address(struct stack_table *table, uint32_t binary_id, uint64_t offset);
uint32_t stack_table_find_stack(struct stack_table *table, uint32_t parent, uint32_t address_id);
/* Returns a copy of the stack whose callers are the marker STACK_TABLE_OTHER_THREAD, and then the stack `caller`. */
uint32_t stack_table_graft_stack(struct stack_table *table, uint32_t caller, uint32_t stack_id);
struct stack_table_size stack_table_size(const struct stack_table *table);

/* Adds the rows that the file lacks. Unless `all` is set, it holds back stacks that are too few to fill a row. */
void stack_table_collect(struct stack_table *table, struct batch *batch, bool all);

struct stack_table_binary {
    char *path;
    struct binary *elf; /* NULL if its file cannot be had */
    bool is_runtime;    /* libc, the loader, an allocator, or the like */
    bool has_user;
    struct credentials user; /* as whom its debug files are opened */
    /* Only the symbolizer uses these. */
    bool rewritten;
    char *problem; /* why its names are missing, until that has been stored as a warning */
};

size_t stack_table_address_count(struct stack_table *table);
/* Copies up to `capacity` addresses, skipping the first `skipped`, and returns how many. */
size_t stack_table_copy_addresses(struct stack_table *table, size_t skipped, struct address_row *addresses,
                                  size_t capacity);
struct stack_table_binary *stack_table_binary(struct stack_table *table, uint32_t id);
