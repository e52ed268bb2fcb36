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

struct catalog_size {
    uint64_t addresses;
    uint64_t nodes;
};

/* The three functions after these are called with the catalog locked. */
void catalog_lock(struct catalog *catalog);
void catalog_unlock(struct catalog *catalog);
/* With binary 0, the offset is a wire_marker, or an address outside all modules. */
uint32_t catalog_find_address(struct catalog *catalog, uint32_t binary_id, uint64_t offset);
uint32_t catalog_find_stack(struct catalog *catalog, uint32_t parent, uint32_t address_id);
struct catalog_size catalog_size(const struct catalog *catalog);

/* Adds the rows that the file lacks. Unless `all` is set, it holds back a page of stacks that is not full. */
void catalog_collect(struct catalog *catalog, struct batch *batch, bool all);

struct catalog_binary {
    char *path;
    struct binary *elf; /* NULL if its file cannot be had */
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
