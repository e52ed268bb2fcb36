#include "snapshot/native/cxx_names.h"

#include <ctype.h>

#include "base/text.h"
#include "elf/demangle.h"

#define ELLIPSIS "..."

enum { LONGEST_NAME = 120, DEEPEST_ARGUMENTS = 3 };

/* The replacement is no longer than what it replaces. */
static void replace_all(char *name, const char *text, const char *replacement)
{
    size_t length = strlen(text);
    char *kept = strstr(name, text);

    if (!kept)
        return;
    for (name = kept; *name;) {
        if (*name == *text && strncmp(name, text, length) == 0) {
            kept = mempcpy(kept, replacement, strlen(replacement));
            name += length;
        } else {
            *kept++ = *name++;
        }
    }
    *kept = '\0';
}

/* Returns the comma or bracket that ends a template's argument, or the end of the text. */
static char *end_of_argument(char *argument)
{
    for (size_t depth = 0; *argument; argument++) {
        if (!depth && strchr(",>)", *argument))
            break;
        if (*argument == '<' || *argument == '(')
            depth++;
        else if (*argument == '>' || *argument == ')')
            depth--;
    }
    return argument;
}

static bool is_default_argument(const char *argument)
{
    static const char *const defaults[] = {
        ", std::allocator<",      ", std::char_traits<",         ", std::less<", ", std::hash<", ", std::equal_to<",
        ", std::default_delete<", ", (__gnu_cxx::_Lock_policy)",
    };

    for (size_t index = 0; index < ARRAY_LENGTH(defaults); index++)
        if (text_starts_with(argument, defaults[index]))
            return true;
    return false;
}

static void drop_default_arguments(char *name)
{
    char *kept = name;

    while (*name) {
        if (*name == ',' && is_default_argument(name))
            name = end_of_argument(name + 1);
        else
            *kept++ = *name++;
    }
    *kept = '\0';
}

static void simplify(char *name)
{
    replace_all(name, "(anonymous namespace)::", "");
    replace_all(name, "[abi:cxx11]", "");
    replace_all(name, "std::__cxx11::", "std::");
    replace_all(name, "std::__1::", "std::");
    drop_default_arguments(name);
    replace_all(name, " >", ">");
    replace_all(name, "std::basic_string<char>", "std::string");
}

/* Puts an ellipsis for the arguments of templates that lie `level` deep, where that is shorter. */
static void drop_arguments(char *name, size_t level)
{
    char *kept = name;
    size_t depth = 0;

    while (*name) {
        char character = *name++;

        *kept++ = character;
        if (character == '>' && depth)
            depth--;
        if (character != '<')
            continue;
        depth++;
        if (depth != level)
            continue;
        char *end = end_of_argument(name);
        while (*end == ',')
            end = end_of_argument(end + 1);
        if ((size_t)(end - name) > strlen(ELLIPSIS)) {
            kept = mempcpy(kept, ELLIPSIS, strlen(ELLIPSIS));
            name = end;
        }
    }
    *kept = '\0';
}

static char *shorten(char *name)
{
    for (size_t level = DEEPEST_ARGUMENTS; level && strlen(name) > LONGEST_NAME; level--)
        drop_arguments(name, level);
    if (strlen(name) > LONGEST_NAME)
        memcpy(name + LONGEST_NAME - strlen(ELLIPSIS), ELLIPSIS, sizeof ELLIPSIS);
    return name;
}

char *cxx_name_of_variable(const char *symbol)
{
    char *name = symbol_demangle(symbol);
    char *dot = strrchr(name, '.');

    /* GCC numbers the static variables of C functions. */
    if (dot && dot > name && isdigit((unsigned char)dot[1]) && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    if (symbol_is_mangled(symbol))
        simplify(name);
    return shorten(name);
}

/* The control blocks of libstdc++ and of libc++. The first argument of each is the class, or a pointer to it. */
static char *name_for_user(char *name)
{
    static const struct control_block {
        const char *prefix;
        bool holds_object;
    } blocks[] = {
        {"std::_Sp_counted_ptr_inplace<", true}, {"std::__shared_ptr_emplace<", true},
        {"std::_Sp_counted_ptr<", false},        {"std::_Sp_counted_deleter<", false},
        {"std::__shared_ptr_pointer<", false},
    };

    for (const struct control_block *block = blocks; block < blocks + ARRAY_LENGTH(blocks); block++) {
        if (!text_starts_with(name, block->prefix))
            continue;
        char *argument = name + strlen(block->prefix);
        char *end = end_of_argument(argument);

        if (!block->holds_object && end[-1] == '*')
            end--;
        *end = '\0';
        return block->holds_object ? text_copy(argument) : text_format("std::shared_ptr<%s> control block", argument);
    }
    return text_copy(name);
}

/* The type is demangled as a function's parameter. Anywhere else, std::function<int ()> would lose its `int`. */
char *cxx_name_of_class(const char *mangled)
{
    static const char opening[] = "f(";

    if (!*mangled || !strchr("123456789NSZ", *mangled))
        return NULL;
    AUTO_FREE char *symbol = text_format("_Z1f%s", mangled);
    AUTO_FREE char *text = symbol_demangle(symbol);
    if (!text_starts_with(text, opening))
        return NULL;
    text[strlen(text) - 1] = '\0';
    simplify(text);
    return shorten(name_for_user(text + strlen(opening)));
}
