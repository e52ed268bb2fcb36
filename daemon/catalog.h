/* What all the processes of a recording share: binaries, the addresses in them, and the tree of stacks. Addresses are
 * offsets into files, so they mean the same in every process and after any unload. Any thread may call these. */
#pragma once

#include "daemon/module_file.h"
#include "store/batch.h"
#include "store/precedent.h"

struct catalog;

/* Takes the precedent's binaries. */
struct catalog *catalog_create(struct precedent *precedent);
void catalog_destroy(struct catalog *catalog);

/* Opens the module's file at once, unless it is known, since it may soon be deleted. Returns the binary's id. */
uint32_t catalog_add_binary(struct catalog *catalog, const struct module_file *file);

struct python_line {
    const char *function;
    const char *file;
    uint32_t line;
};

/* Returns the id of an address, whose offset is what catalog_python_line takes. */
uint32_t catalog_add_python_line(struct catalog *catalog, const struct python_line *line);
/* The texts last as long as the catalog. */
struct python_line catalog_python_line(struct catalog *catalog, uint64_t offset);

/* The offset of the marker above a worker thread's frames. It is the one wire_marker that no stack is stored with. */
#define CATALOG_OTHER_THREAD WIRE_FRAME_NONE

enum { LIBRARY_SET_CAPACITY = 8 };

/* Binaries other than the interpreter, and other than those that everything calls, such as libc. */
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

struct stack_outline catalog_outline_stack(struct catalog *catalog, uint32_t stack_id);
/* The innermost line that two stacks share, outside the standard library and installed packages; or 0. */
uint32_t catalog_find_common_line(struct catalog *catalog, uint32_t one, uint32_t other);

struct catalog_size {
    uint64_t addresses;
    uint64_t nodes;
};

/* The four functions after these are called with the catalog locked. */
void catalog_lock(struct catalog *catalog);
void catalog_unlock(struct catalog *catalog);
/* With binary 0, the offset is a wire_marker, or an address outside all modules. */
uint32_t catalog_find_address(struct catalog *catalog, uint32_t binary_id, uint64_t offset);
uint32_t catalog_find_stack(struct catalog *catalog, uint32_t parent, uint32_t address_id);
/* Returns a copy of the stack whose callers are the marker CATALOG_OTHER_THREAD, and then the stack `caller`. */
uint32_t catalog_graft_stack(struct catalog *catalog, uint32_t caller, uint32_t stack_id);
struct catalog_size catalog_size(const struct catalog *catalog);

/* Adds the rows that the file lacks. Unless `all` is set, it holds back a page of stacks that is not full. */
void catalog_collect(struct catalog *catalog, struct batch *batch, bool all);

struct catalog_binary {
    char *path;
    struct binary *elf; /* NULL if its file cannot be had */
    bool is_runtime;    /* libc, the loader, an allocator, or the like */
    bool has_user;
    struct credentials user; /* as whom its debug files are opened */
    /* For the one thread that names addresses. */
    bool rewritten;
    char *problem; /* why its names are missing, until the recording has been told */
};

size_t catalog_address_count(struct catalog *catalog);
/* Copies up to `capacity` addresses, skipping the first `skipped`, and returns how many. */
size_t catalog_copy_addresses(struct catalog *catalog, size_t skipped, struct address_row *addresses, size_t capacity);
struct catalog_binary *catalog_binary(struct catalog *catalog, uint32_t id);
