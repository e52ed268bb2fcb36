#include "analysis/stacks/names.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

static const char anonymous_namespace[] = "(anonymous namespace)";
static const char operator_keyword[] = "operator";

/* Operators whose names could be taken for brackets. Each comes before any that is a prefix of it. */
static const char *const bracket_operators[] = {
    "()", "[]", " new[]", " delete[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">",
};

static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};

struct folding {
    const char *name;
    const char *next;
    const char *after_return_type;
    char *result;
    size_t length;
    unsigned open;    /* how many copied brackets are open: a lambda's braces, or Rust's <Type as Trait> */
    bool in_operator; /* as in "operator unsigned long", where a space does not end a return type */
};

static bool is_identifier(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of the keyword and any brackets that belong to it, or 0 if no operator's name starts here. */
static size_t operator_length(const char *name, const char *next)
{
    size_t length = strlen(operator_keyword);

    if (*next != operator_keyword[0] || !text_starts_with(next, operator_keyword) || is_identifier(next[length]) ||
        (next > name && is_identifier(next[-1])))
        return 0;
    for (size_t index = 0; index < ARRAY_LENGTH(bracket_operators); index++)
        if (text_starts_with(next + length, bracket_operators[index]))
            return length + strlen(bracket_operators[index]);
    return length;
}

/* Inside parentheses, < and > may be comparisons, so only parentheses count. */
static const char *skip_parentheses(const char *next)
{
    for (size_t depth = 0; *next; next++) {
        if (*next == '(')
            depth++;
        else if (*next == ')' && --depth == 0)
            return next + 1;
    }
    return next;
}

static const char *skip_template_arguments(const char *name, const char *next)
{
    size_t keyword = strlen(operator_keyword);
    size_t depth = 0;

    for (next += strcspn(next, "<>("); *next; next += strcspn(next, "<>(")) {
        size_t operator_size = (size_t)(next - name) >= keyword ? operator_length(name, next - keyword) : 0;

        if (operator_size > keyword) {
            next += operator_size - keyword;
        } else if (*next == '(') {
            next = skip_parentheses(next);
        } else if (*next == '>' && next[-1] == '-') {
            next++;
        } else {
            depth = *next == '<' ? depth + 1 : depth - 1;
            next++;
            if (!depth)
                break;
        }
    }
    return next;
}

static void copy(struct folding *folding, size_t size)
{
    memcpy(folding->result + folding->length, folding->next, size);
    folding->length += size;
    folding->next += size;
}

static void drop_parameters(struct folding *folding)
{
    folding->next = skip_parentheses(folding->next);
    folding->in_operator = false;
    for (size_t index = 0; index < ARRAY_LENGTH(qualifiers); index++)
        if (text_starts_with(folding->next, qualifiers[index]) &&
            !is_identifier(folding->next[strlen(qualifiers[index])]))
            folding->next += strlen(qualifiers[index]);
}

static void drop_template_arguments(struct folding *folding)
{
    folding->next = skip_template_arguments(folding->name, folding->next);
    /* Also drop what led up to the arguments: a space after operator<<, or the colons of Rust's Vec::<T>. */
    while (folding->length && strchr(" :", folding->result[folding->length - 1]))
        folding->length--;
}

/* Returns false at the end of the name. */
static bool fold_next(struct folding *folding)
{
    const char *next = folding->next;
    size_t operator_size = operator_length(folding->name, next);

    if (!*next || *next == ')' || text_starts_with(next, " [clone"))
        return false;
    if (operator_size) {
        copy(folding, operator_size);
        folding->in_operator = true;
    } else if (text_starts_with(next, anonymous_namespace)) {
        copy(folding, strlen(anonymous_namespace));
    } else if (text_starts_with(next, "[abi:")) {
        folding->next += strcspn(next, "]");
        if (*folding->next)
            folding->next++;
    } else if (!folding->length && text_starts_with(next, "(*")) {
        folding->next += strlen("(*"); /* it returns a pointer to a function, and its name is inside */
    } else if (*next == '(') {
        drop_parameters(folding);
    } else if (*next == '<' && folding->length) {
        drop_template_arguments(folding);
    } else if (*next == ' ' && !folding->open && !folding->in_operator) {
        folding->length = 0; /* that was the return type */
        folding->after_return_type = ++folding->next;
    } else {
        if (*next == '{' || *next == '<')
            folding->open++;
        else if (folding->open && (*next == '}' || *next == '>'))
            folding->open--;
        copy(folding, 1);
    }
    return true;
}

char *name_fold(const char *function)
{
    struct folding folding = {.name = function, .next = function, .result = text_copy(function)};

    if (name_is_marker(function) || !strpbrk(function, "(<["))
        return folding.result;
    while (fold_next(&folding))
        continue;
    if (!folding.length) {
        folding.next = function;
        copy(&folding, strlen(function));
    }
    folding.result[folding.length] = '\0';
    return folding.result;
}

const char *name_skip_return_type(const char *function)
{
    AUTO_FREE char *scratch = text_copy(function);
    struct folding folding = {.name = function, .next = function, .after_return_type = function, .result = scratch};

    while (fold_next(&folding))
        continue;
    return folding.after_return_type;
}

bool path_matches(const char *glob, const char *path)
{
    return fnmatch(glob, strchr(glob, '/') ? path : basename(path), 0) == 0;
}

bool module_matches(const char *glob, const char *path)
{
    AUTO_FREE char *with_suffix = text_format("%s.*", glob);

    return path_matches(glob, path) || path_matches(with_suffix, path);
}
