/* How the functions of one unit nest, in the code and in the source, from a single walk of its entries. */
#pragma once

#include "base/map.h"
#include "elf/dwarf_image.h"
#include "elf/range_index.h"

/* A function's code, or one inlined copy of it. */
struct scope {
    void *entry;      /* the address of its DWARF entry; use scope_index_entry */
    uint32_t caller;  /* the index, plus one, of the scope that this is inlined into; or 0 */
    uint32_t name_id; /* 0 until the index's user caches the function's name here */
};

struct scope_index {
    Dwarf_Die root;
    VECTOR(struct scope) scopes;
    struct range_index addresses;  /* the values are indexes in `scopes` */
    struct range_index containers; /* the entries that contain functions, by their offset in the unit */
};

/* The indexes of the units that have been needed so far. All zeros is empty. */
struct scope_cache {
    VECTOR(struct scope_index *) units;
    struct map positions;
};

/* The index of the unit that holds `entry`, which must be loaded. */
struct scope_index *scope_cache_get(struct scope_cache *cache, Dwarf_Die *entry);
void scope_cache_deinit(struct scope_cache *cache);

/* The innermost scope at an address, or NULL. */
struct scope *scope_index_find(const struct scope_index *index, uint64_t address);
struct scope *scope_index_caller(const struct scope_index *index, const struct scope *scope);
Dwarf_Die scope_index_entry(const struct scope_index *index, const struct scope *scope);
/* The namespace, class or function directly around an entry that is, or holds, a function. */
bool scope_index_container(const struct scope_index *index, const Dwarf_Die *entry, Dwarf_Die *container);
