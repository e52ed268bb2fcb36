#include "elf/scope_index.h"

#include <dwarf.h>

#include "elf/unit_index.h"

enum { MAX_NESTING = 512 };

struct walk {
    struct scope_index *index;
    uint64_t last_offset;          /* of the entry that was visited last */
    uint64_t last_function_offset; /* of the function that was visited last */
};

static uint64_t offset_of(const struct scope_index *index, const Dwarf_Die *entry)
{
    return (uintptr_t)entry->addr - (uintptr_t)index->root.addr;
}

/* Returns the scope's index plus one, or 0 if the entry has no code. */
static uint32_t add_scope(struct scope_index *index, Dwarf_Die *entry, uint32_t caller)
{
    if (!add_entry_ranges(&index->addresses, entry, (uint32_t)index->scopes.count))
        return 0;
    *VECTOR_ADD(&index->scopes) = (struct scope){.entry = entry->addr, .caller = caller};
    return (uint32_t)index->scopes.count;
}

static void visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth);

static void visit_container(struct walk *walk, Dwarf_Die *entry, uint32_t scope, unsigned depth)
{
    uint64_t offset = offset_of(walk->index, entry);

    visit_children(walk, entry, scope, depth);
    if (walk->last_function_offset > offset)
        range_index_add(&walk->index->containers, offset + 1, walk->last_offset - offset, 0);
}

static void visit(struct walk *walk, Dwarf_Die *entry, uint32_t scope, unsigned depth)
{
    walk->last_offset = offset_of(walk->index, entry);
    switch (dwarf_tag(entry)) {
    case DW_TAG_subprogram:
        walk->last_function_offset = walk->last_offset;
        visit_container(walk, entry, add_scope(walk->index, entry, 0), depth);
        break;
    case DW_TAG_inlined_subroutine:
        /* Outside any scope, the entry is part of a function that the linker discarded. */
        if (scope) {
            uint32_t inlined = add_scope(walk->index, entry, scope);

            visit_children(walk, entry, inlined ? inlined : scope, depth);
        }
        break;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        visit_container(walk, entry, 0, depth);
        break;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        visit_children(walk, entry, scope, depth);
        break;
    default:
        break;
    }
}

static void visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
    Dwarf_Die child;

    if (depth >= MAX_NESTING || dwarf_child(parent, &child) != 0)
        return;
    /* A damaged sibling link could lead backwards, and have the same entries visited exponentially often. */
    while (offset_of(walk->index, &child) > walk->last_offset) {
        visit(walk, &child, scope, depth + 1);
        if (dwarf_siblingof(&child, &child) != 0)
            return;
    }
}

struct scope_index *scope_cache_get(struct scope_cache *cache, Dwarf_Die *entry)
{
    struct scope_index **cached = VECTOR_FOR_KEY(&cache->units, &cache->positions, (uintptr_t)entry->cu);

    if (*cached)
        return *cached;
    struct scope_index *index = memory_allocate(1, sizeof *index);
    if (dwarf_diecu(entry, &index->root, NULL, NULL))
        visit_children(&(struct walk){.index = index}, &index->root, 0, 0);
    range_index_sort(&index->addresses);
    range_index_link(&index->addresses);
    range_index_sort(&index->containers);
    range_index_link(&index->containers);
    *cached = index;
    return index;
}

void scope_cache_deinit(struct scope_cache *cache)
{
    VECTOR_EACH (unit, &cache->units) {
        VECTOR_FREE(&(*unit)->scopes);
        range_index_deinit(&(*unit)->addresses);
        range_index_deinit(&(*unit)->containers);
        free(*unit);
    }
    VECTOR_FREE(&cache->units);
    map_deinit(&cache->positions);
}

/* A scope always comes after its caller, so the last one is the innermost. */
struct scope *scope_index_find(const struct scope_index *index, uint64_t address)
{
    struct scope *innermost = NULL;

    for (const struct range *range = range_index_first(&index->addresses, address); range;
         range = range_index_next(&index->addresses, range, address))
        if (!innermost || &index->scopes.items[range->value] > innermost)
            innermost = &index->scopes.items[range->value];
    return innermost;
}

struct scope *scope_index_caller(const struct scope_index *index, const struct scope *scope)
{
    return scope->caller ? &index->scopes.items[scope->caller - 1] : NULL;
}

Dwarf_Die scope_index_entry(const struct scope_index *index, const struct scope *scope)
{
    return (Dwarf_Die){.addr = scope->entry, .cu = index->root.cu};
}

bool scope_index_container(const struct scope_index *index, const Dwarf_Die *entry, Dwarf_Die *container)
{
    const struct range *range = range_index_first(&index->containers, offset_of(index, entry));

    if (!range)
        return false;
    *container = (Dwarf_Die){.addr = (char *)index->root.addr + range->start - 1, .cu = index->root.cu};
    return true;
}
