/* The names of the functions that DWARF entries describe, each worked out once. */
#pragma once

#include "base/interner.h"
#include "elf/scope_index.h"

/* Set the first two members and zero the rest. */
struct function_names {
    struct dwarf_image *image;
    struct scope_cache *scopes;
    struct interner texts;
    struct map id_of_entry;
    struct map id_of_linkage_name;
};

/* The id in `texts` of the demangled linkage name, or else of the plain name after those of the namespaces, classes and
 * functions around it. Returns 0 if there is no name. */
uint32_t function_names_find(struct function_names *names, Dwarf_Die *entry);
void function_names_deinit(struct function_names *names);
