#include "elf/function_names.h"

#include <dwarf.h>

#include "base/text.h"
#include "elf/demangle.h"

/* These limits are needed because the references in a damaged file may form a loop. */
enum { MAX_REFERENCES = 16, MAX_CONTAINERS = 32 };

struct declaration {
    Dwarf_Die entry;
    const char *name;
    const char *linkage_name;
};

static const char *find_linkage_name(struct dwarf_image *image, Dwarf_Die *entry)
{
    const char *name = dwarf_image_string(image, entry, DW_AT_linkage_name);

    if (!name)
        name = dwarf_image_string(image, entry, DW_AT_MIPS_linkage_name);
    /* In C, a linkage name is an internal alias such as __GI_strdup. */
    return name && symbol_is_mangled(name) && dwarf_tag(entry) == DW_TAG_subprogram ? name : NULL;
}

/* Follows references to a function's first declaration, since only that stands inside its namespace or class. */
static struct declaration find_declaration(struct dwarf_image *image, const Dwarf_Die *entry)
{
    struct declaration found = {.entry = *entry};

    for (unsigned step = 0; step < MAX_REFERENCES; step++) {
        Dwarf_Die target;

        found.linkage_name = find_linkage_name(image, &found.entry);
        if (!found.name)
            found.name = dwarf_image_string(image, &found.entry, DW_AT_name);
        if (found.linkage_name || !(dwarf_image_follow(image, &found.entry, DW_AT_abstract_origin, &target) ||
                                    dwarf_image_follow(image, &found.entry, DW_AT_specification, &target)))
            break;
        found.entry = target;
    }
    return found;
}

static uint32_t demangle_once(struct function_names *names, const char *linkage_name)
{
    uint32_t id = map_get(&names->id_of_linkage_name, (uintptr_t)linkage_name);

    if (id)
        return id;
    AUTO_FREE char *text = symbol_demangle(linkage_name);
    id = interner_add_text(&names->texts, text);
    map_put(&names->id_of_linkage_name, (uintptr_t)linkage_name, id);
    return id;
}

static const char *describe_unnamed(Dwarf_Die *entry, const char *member)
{
    if (dwarf_tag(entry) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return text_starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

static uint32_t qualify(struct function_names *names, struct declaration declaration)
{
    AUTO_FREE char *text = text_copy(declaration.name);
    Dwarf_Die container;

    for (unsigned depth = 0; depth < MAX_CONTAINERS && !declaration.linkage_name; depth++) {
        if (!scope_index_container(scope_cache_get(names->scopes, &declaration.entry), &declaration.entry, &container))
            break;
        declaration = find_declaration(names->image, &container);
        const char *prefix = declaration.name ? declaration.name : describe_unnamed(&container, text);
        if (declaration.linkage_name)
            prefix = interner_text(&names->texts, demangle_once(names, declaration.linkage_name));
        char *longer = text_format("%s::%s", prefix, text);
        free(text);
        text = longer;
    }
    return interner_add_text(&names->texts, text);
}

uint32_t function_names_find(struct function_names *names, Dwarf_Die *entry)
{
    struct declaration declaration = find_declaration(names->image, entry);

    if (declaration.linkage_name)
        return demangle_once(names, declaration.linkage_name);
    if (!declaration.name)
        return 0;
    uint32_t id = map_get(&names->id_of_entry, (uintptr_t)declaration.entry.addr);
    if (!id) {
        id = qualify(names, declaration);
        map_put(&names->id_of_entry, (uintptr_t)declaration.entry.addr, id);
    }
    return id;
}

void function_names_deinit(struct function_names *names)
{
    interner_deinit(&names->texts);
    map_deinit(&names->id_of_entry);
    map_deinit(&names->id_of_linkage_name);
}
