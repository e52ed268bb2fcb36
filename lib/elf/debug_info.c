#include "elf/debug_info.h"

#include <dwarf.h>

#include "elf/debug_file.h"
#include "elf/function_names.h"
#include "elf/source_path.h"
#include "elf/unit_index.h"

enum { FIRST_VERSION_WITH_FILE_ZERO = 5 };

struct unit {
    struct scope_index *scopes; /* NULL if the unit is unreadable */
    bool has_lines;
};

struct debug_info {
    struct elf_file *alternate_file;
    struct dwarf_image *image;
    struct unit_index unit_index;
    VECTOR(struct unit) units;
    struct map unit_at_offset;
    struct scope_cache scopes;
    struct function_names names;
    struct interner paths;
    struct map path_of_file; /* by the address of libdw's string */
};

struct debug_info *debug_info_create(const struct elf_file *file)
{
    if (!elf_file_has_dwarf(file))
        return NULL;
    struct debug_info *info = memory_allocate(1, sizeof *info);
    info->alternate_file = debug_file_find_alternate(file);
    info->image = dwarf_image_create(file, info->alternate_file);
    if (!info->image) {
        debug_info_destroy(info);
        return NULL;
    }
    unit_index_init(&info->unit_index, info->image);
    info->names = (struct function_names){.image = info->image, .scopes = &info->scopes};
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    map_deinit(&info->path_of_file);
    interner_deinit(&info->paths);
    function_names_deinit(&info->names);
    scope_cache_deinit(&info->scopes);
    map_deinit(&info->unit_at_offset);
    VECTOR_FREE(&info->units);
    unit_index_deinit(&info->unit_index);
    dwarf_image_destroy(info->image);
    elf_file_destroy(info->alternate_file);
    free(info);
}

/* Returns NULL if no readable unit holds the address. The pointer lasts until the next call. */
static const struct unit *find_unit(struct debug_info *info, uint64_t address)
{
    Dwarf_Die root;
    uint64_t offset;
    uint64_t next;

    if (!unit_index_find(&info->unit_index, address, &offset))
        return NULL;
    struct unit *unit = VECTOR_FOR_KEY(&info->units, &info->unit_at_offset, offset);
    if (!unit->scopes && dwarf_image_unit(info->image, offset, &root, &next)) {
        unit->scopes = scope_cache_get(&info->scopes, &root);
        unit->has_lines = dwarf_image_load_lines(info->image, &root);
    }
    return unit->scopes ? unit : NULL;
}

static const char *resolve_path(struct debug_info *info, const struct unit *unit, const char *file)
{
    if (!file)
        return NULL;
    uint32_t id = map_get(&info->path_of_file, (uintptr_t)file);
    if (!id) {
        const char *directory = dwarf_image_string(info->image, &unit->scopes->root, DW_AT_comp_dir);
        AUTO_FREE char *path = source_path_resolve(directory, file);

        id = interner_add_text(&info->paths, path);
        map_put(&info->path_of_file, (uintptr_t)file, id);
    }
    return interner_text(&info->paths, id);
}

static struct source_frame locate_address(struct debug_info *info, const struct unit *unit, uint64_t address)
{
    Dwarf_Line *row = unit->has_lines ? dwarf_getsrc_die(&unit->scopes->root, address) : NULL;
    int line;

    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_frame){0};
    return (struct source_frame){.file = resolve_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
                                 .line = (uint32_t)line};
}

static struct source_frame locate_call(struct debug_info *info, const struct unit *unit, const struct scope *inlined)
{
    Dwarf_Die entry = scope_index_entry(unit->scopes, inlined);
    struct source_frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Half version;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(&entry, DW_AT_call_line, &attribute), &number) == 0)
        frame.line = (uint32_t)number;
    if (unit->has_lines && dwarf_formudata(dwarf_attr(&entry, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_cu_info(entry.cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) == 0 &&
        (number || version >= FIRST_VERSION_WITH_FILE_ZERO) &&
        dwarf_getsrcfiles(&unit->scopes->root, &files, NULL) == 0)
        frame.file = resolve_path(info, unit, dwarf_filesrc(files, number, NULL, NULL));
    return frame;
}

static uint32_t name_scope(struct debug_info *info, const struct unit *unit, struct scope *scope)
{
    Dwarf_Die entry = scope_index_entry(unit->scopes, scope);

    if (!scope->name_id)
        scope->name_id = function_names_find(&info->names, &entry);
    return scope->name_id;
}

size_t debug_info_lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH])
{
    const struct unit *unit = find_unit(info, address);
    size_t last = 0;

    if (!unit)
        return 0;
    struct scope *scope = scope_index_find(unit->scopes, address);
    frames[0] = locate_address(info, unit, address);
    if (!scope)
        return frames[0].file ? 1 : 0;
    for (; scope->caller; scope = scope_index_caller(unit->scopes, scope)) {
        /* Beyond the greatest depth, the last frame is overwritten, so that it always ends up as the outermost. */
        if (last + 1 < MAX_INLINE_DEPTH)
            frames[last++].function = interner_text(&info->names.texts, name_scope(info, unit, scope));
        frames[last] = locate_call(info, unit, scope);
    }
    return last + 1;
}

static struct scope *find_outermost(const struct unit *unit, uint64_t address)
{
    struct scope *scope = unit ? scope_index_find(unit->scopes, address) : NULL;

    while (scope && scope->caller)
        scope = scope_index_caller(unit->scopes, scope);
    return scope;
}

const char *debug_info_function(struct debug_info *info, uint64_t address)
{
    const struct unit *unit = find_unit(info, address);
    struct scope *scope = find_outermost(unit, address);

    return scope ? interner_text(&info->names.texts, name_scope(info, unit, scope)) : NULL;
}

size_t debug_info_copies(struct debug_info *info, uint64_t address, uint64_t *starts, size_t capacity)
{
    const struct unit *unit = find_unit(info, address);
    struct scope *function = find_outermost(unit, address);
    uint32_t name_id = function ? name_scope(info, unit, function) : 0;
    size_t count = 0;

    if (!name_id)
        return 0;
    VECTOR_EACH (range, &unit->scopes->addresses.ranges) {
        struct scope *scope = &unit->scopes->scopes.items[range->value];

        if (count < capacity && !scope->caller && name_scope(info, unit, scope) == name_id)
            starts[count++] = range->start;
    }
    return count;
}
