#include "snapshot/holders/paths_names.h"

#include <ctype.h>

#include "base/text.h"
#include "snapshot/holders/paths_code.h"
#include "snapshot/python/dicts.h"
#include "snapshot/python/strings.h"

enum {
    LONGEST_NAME = 80,
    LONGEST_DOTTED_NAME = 200,
    NAME_BUFFER = 256,
    MOST_DIGITS = 5, /* a name with more is likely an id, a date or a token */
    FIRST_NON_ASCII = 0x80,
};

const char *path_keep(struct paths *paths, const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);

    return interner_text(&paths->texts, interner_add_text(&paths->texts, text));
}

/* Returns the string if it is short, and has only the characters of identifiers and those in `others`. */
static const char *read_name(struct paths *paths, uint64_t string, const char *others)
{
    char text[NAME_BUFFER];

    if (!string || !python_string_read(paths->python, string, text, sizeof text) || !*text ||
        strlen(text) > (strchr(others, '.') ? LONGEST_DOTTED_NAME : LONGEST_NAME))
        return NULL;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if (*byte < FIRST_NON_ASCII && !isalnum(*byte) && *byte != '_' && !strchr(others, *byte))
            return NULL;
    return path_keep(paths, "%s", text);
}

static size_t count_digits(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        if (isdigit((unsigned char)*text))
            count++;
    return count;
}

const char *path_variable_name(struct paths *paths, uint64_t string)
{
    const char *name = read_name(paths, string, "");

    return name && !isdigit((unsigned char)*name) ? name : NULL;
}

/* The compiler interns the names in code. Keys that came from data, as by __dict__.update, are not interned. */
const char *path_global_name(struct paths *paths, uint64_t string)
{
    const char *name = python_string_is_interned(paths->python, string) ? path_variable_name(paths, string) : NULL;

    return name && count_digits(name) <= MOST_DIGITS ? name : NULL;
}

/* setattr interns whatever it is given, so this also looks for the name in the code. After a script has ended, the
 * names that only its top level had cannot be found there, and any that is made of plain words passes. */
const char *path_attribute_name(struct paths *paths, uint64_t string)
{
    const char *name = path_global_name(paths, string);

    if (!name || path_is_in_code(paths, string))
        return name;
    return !path_has_script(paths) && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] ? name : NULL;
}

const char *path_child_name(struct paths *paths, uint64_t string)
{
    const char *name = read_name(paths, string, "");

    if (!name || count_digits(name) > MOST_DIGITS)
        return NULL;
    return !isdigit((unsigned char)*name) || count_digits(name) == strlen(name) ? name : NULL;
}

const char *path_module_name(struct paths *paths, uint64_t globals)
{
    return read_name(paths, python_dict_get(paths->python, globals, "__name__"), ".-") ?: "<module>";
}

/* A decorator may have given the function the name of another, which then does not end in that of the code. */
static const char *read_function_name(struct paths *paths, uint64_t code)
{
    const char *name = read_name(paths, python_code_function_name(paths->python, code), ".<>") ?: "<function>";
    const char *qualified = read_name(paths, path_name_of_function(paths, code), ".<>");
    const char *dot = qualified ? strrchr(qualified, '.') : NULL;

    return dot && strcmp(dot + 1, name) == 0 ? qualified : name;
}

const char *path_place_in_code(struct paths *paths, uint64_t code)
{
    static const char nested[] = "<locals>.";
    const char *name = read_function_name(paths, code);

    for (const char *outer = strstr(name, nested); outer; outer = strstr(name, nested))
        name = outer + strlen(nested);
    return path_keep(paths, strchr(name, '<') ? " in %s" : " in %s()", name);
}

const char *path_type_name(struct paths *paths, uint32_t node)
{
    const struct heap_map *map = paths->python->map;
    const struct heap_block *block = &map->blocks.items[node];
    const struct block_type *type = &map->types.items[block->type];

    if (type->kind != TYPE_CLASS && (type->kind != TYPE_PYTHON || !block->is_object))
        return NULL;
    return path_keep(paths, "<%s>", type->name);
}
