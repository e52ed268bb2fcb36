#include "snapshot/holders/paths_code.h"

#include <limits.h>

#include "base/text.h"
#include "python/frame_layout.h"
#include "snapshot/holders/paths_roles.h"
#include "snapshot/python/strings.h"
#include "snapshot/python/word_arrays.h"

/* The constants of a call with keywords, or of a dict display, include a tuple of the names. */
enum { MOST_TUPLE_LEVELS = 2, MOST_ITEMS = 1 << 16 };

static uint64_t read_member(struct paths *paths, uint32_t node, const char *name)
{
    VECTOR_EACH (member, &path_type(paths, node)->members)
        if (text_is_same(member->name, name))
            return memory_source_word(paths->python->source, path_object(paths, node) + member->offset);
    return 0;
}

/* Marks an object, and if it is a tuple, its items down to so many levels. */
static void mark_in_code(struct paths *paths, uint64_t address, unsigned levels)
{
    uint32_t node = path_node_of_object(paths->python->map, address);
    uint8_t bit = (uint8_t)(1 << node % CHAR_BIT);
    struct python_array items;

    if (paths->code.is_mentioned[node / CHAR_BIT] & bit)
        return;
    paths->code.is_mentioned[node / CHAR_BIT] |= bit;
    if (!levels || !path_is_kind(paths, node, PYTHON_TUPLE))
        return;
    uint64_t room = heap_map_size(paths->python->map, path_block(paths, node)) / WORD;
    uint64_t count = MIN(path_read_field(paths, node, PYTHON_OBJECT_SIZE), MIN(room, MOST_ITEMS));

    python_array_init(&items, paths->python, address + paths->python->layout->tuple_items, count);
    while (python_array_next(&items))
        for (size_t index = 0; index < items.count; index++)
            mark_in_code(paths, items.words[index], levels - 1);
}

static bool is_top_level(struct paths *paths, uint64_t code)
{
    char name[sizeof "<module>_"];

    python_string_read(paths->python, python_code_function_name(paths->python, code), name, sizeof name);
    return strcmp(name, "<module>") == 0;
}

static bool has_running_top_level(struct paths *paths)
{
    VECTOR_EACH (local, &paths->frames->locals)
        if (local->slot.role == SLOT_GLOBALS && is_top_level(paths, local->slot.code))
            return true;
    return false;
}

static void read_all_code(struct paths *paths)
{
    size_t count = paths->python->map->blocks.count;
    bool needs_functions = !python_frame_layout_find(paths->python->minor)->code_variables;

    if (paths->code.is_mentioned)
        return;
    paths->code.is_mentioned = memory_allocate(count / CHAR_BIT + 1, 1);
    paths->code.has_script = has_running_top_level(paths);
    for (uint32_t node = 1; node < count; node++) {
        const struct python_type *type = path_block(paths, node)->is_free ? NULL : path_type(paths, node);

        if (type && type->kind == PYTHON_CODE) {
            mark_in_code(paths, read_member(paths, node, "co_name"), 0);
            mark_in_code(paths, read_member(paths, node, "co_names"), 1);
            mark_in_code(paths, read_member(paths, node, "co_consts"), MOST_TUPLE_LEVELS);
        } else if (type && type->kind == PYTHON_FUNCTION && needs_functions) {
            uint64_t code = path_read_field(paths, node, PYTHON_FUNCTION_CODE);

            if (code)
                map_put(&paths->code.functions, code, node);
        }
    }
}

/* A str in a module's data is one of the interpreter's own. */
bool path_is_in_code(struct paths *paths, uint64_t string)
{
    uint32_t node = heap_map_find(paths->python->map, string);

    if (path_block(paths, node)->origin == ORIGIN_GLOBAL)
        return true;
    read_all_code(paths);
    return node && paths->code.is_mentioned[node / CHAR_BIT] >> node % CHAR_BIT & 1;
}

bool path_has_script(struct paths *paths)
{
    read_all_code(paths);
    return paths->code.has_script;
}

uint64_t path_name_of_function(struct paths *paths, uint64_t code)
{
    read_all_code(paths);
    uint32_t function = code ? map_get(&paths->code.functions, code) : 0;

    return function ? read_member(paths, function, "__qualname__") : 0;
}
