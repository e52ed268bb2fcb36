#include "hooks/rules.h"

#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"
#include "hooks/signature.h"

/* A library may have half a million symbols, and most begin with _ZN. A pattern is filed under the longest of these
 * beginnings that it spells out. */
static const size_t prefix_lengths[] = {0, 3, 16};
enum { HASH_FACTOR = 31 };

#define WILDCARDS "*?["

EMBED_TEXT(built_in_rules, "data/allocators.txt");

static size_t bucket_of(const char *symbol, size_t length)
{
    size_t hash = 0;

    for (size_t index = 0; index < length && symbol[index]; index++)
        hash = hash * HASH_FACTOR + (unsigned char)symbol[index];
    return hash % RULE_BUCKETS;
}

/* For the last rule. Takes the glob. */
static void add_pattern(struct hook_rules *rules, char *glob)
{
    size_t literal = strcspn(glob, WILDCARDS "\\");
    size_t choice = ARRAY_LENGTH(prefix_lengths) - 1;

    while (glob[literal] && prefix_lengths[choice] > literal)
        choice--;
    uint32_t *bucket = &rules->buckets[bucket_of(glob, prefix_lengths[choice])];
    *VECTOR_ADD(&rules->patterns) = (struct hook_pattern){rules->rules.count - 1, glob, *bucket};
    *bucket = (uint32_t)rules->patterns.count;
}

/* Every overload of a C++ function has a symbol that begins with its mangled name. */
static void add_mangled_patterns(struct hook_rules *rules, const char *function)
{
    AUTO_FREE char *mangled = NULL;
    size_t parts = 0;

    for (const char *part = function + strspn(function, ":"); *part; parts++) {
        size_t length = strcspn(part, ":");

        text_append(&mangled, "", "%zu%.*s", length, (int)length, part);
        part += length + strspn(part + length, ":");
    }
    if (parts == 1) {
        add_pattern(rules, text_format("_Z%s*", mangled));
        add_pattern(rules, text_format("_ZL%s*", mangled));
    } else if (parts) {
        add_pattern(rules, text_format("_ZN%s[EIB]*", mangled));
        add_pattern(rules, text_format("_ZNK%s[EIB]*", mangled));
    }
    if (parts && rules->families.items[rules->families.count - 1].kind == FAMILY_USER)
        add_pattern(rules, text_format("_ZN12_GLOBAL__N_1%s[EIB]*", mangled));
}

static bool add_family(struct hook_rules *rules, const char *line)
{
    enum family_kind kind = FAMILY_ALLOCATOR;

    if (strcasecmp(line, "standard") == 0)
        kind = FAMILY_STANDARD;
    else if (strcasecmp(line, "system") == 0)
        kind = FAMILY_SYSTEM;
    else if (line_take_keyword(&line, "pool"))
        kind = FAMILY_POOL;
    else if (!line_take_keyword(&line, "allocator"))
        return false;
    *VECTOR_ADD(&rules->families) = (struct hook_family){kind, text_copy(line)};
    return true;
}

static bool add_rule(struct hook_rules *rules, const char *line, struct error *error)
{
    struct hook_rule rule = {.family = rules->families.count - 1};

    if (!rules->families.count)
        return error_set(error, "it comes before the first section");
    bool is_users = hook_rule_family(rules, &rule)->kind == FAMILY_USER;
    if (!is_users && line_take_keyword(&line, "clue"))
        rule.kind = RULE_CLUE;
    else if (!is_users && line_take_keyword(&line, "unless"))
        rule.kind = RULE_UNLESS;
    if (!(rule.function = rule.kind == RULE_HOOK ? signature_parse(line, &rule.signature, error) : text_copy(line)))
        return false;
    *VECTOR_ADD(&rules->rules) = rule;
    if (is_users && rule.signature.action > WIRE_ACTION_FREE)
        return error_set(error, "a hook is one of alloc, realloc and free");
    if (strchr(rule.function, ' '))
        return error_set(error, "'%s' is not a function's name; leave out its return type", rule.function);
    bool is_qualified = strstr(rule.function, "::");
    if (is_qualified && strpbrk(rule.function, WILDCARDS "<"))
        return error_set(
            error,
            "a name with :: cannot have wildcards or template arguments; give a glob of its symbol, as nm prints it");
    if (!is_qualified)
        add_pattern(rules, text_copy(rule.function));
    if (is_qualified || (is_users && !strpbrk(rule.function, WILDCARDS)))
        add_mangled_patterns(rules, rule.function);
    return true;
}

bool hook_rules_add_text(struct hook_rules *rules, const char *origin, const char *text, struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};

    while (lines_next(&lines))
        if (!add_family(rules, lines.line) && !add_rule(rules, lines.line, error))
            return error_prefix(error, "%s:%zu: '%s': ", origin, lines.number, lines.line);
    return true;
}

void hook_rules_add_built_in(struct hook_rules *rules)
{
    struct error unused; /* a unit test reads the same file */

    hook_rules_add_text(rules, "allocators.txt", built_in_rules, &unused);
}

static bool add_spec(struct hook_rules *rules, const char *spec, struct error *error)
{
    size_t length = strcspn(spec, " :(");
    const char *colon = spec + length + strspn(spec + length, " ");

    if (!length || *colon != ':' || !colon[1 + strspn(colon + 1, " ;")])
        return error_set(error, "write 'HEAP: alloc FUNCTION(size); free FUNCTION(block)'");
    char *name = text_format("%.*s", (int)length, spec);
    *VECTOR_ADD(&rules->families) = (struct hook_family){FAMILY_USER, name};
    if (strcmp(name, "malloc") == 0 || strcmp(name, "mmap") == 0 || length >= WIRE_HEAP_NAME_SIZE)
        return error_set(error, "a heap's name has at most %d bytes, and is neither malloc nor mmap; choose another",
                         WIRE_HEAP_NAME_SIZE - 1);
    AUTO_FREE char *text = text_copy(colon + 1);
    for (char *separator; (separator = strchr(text, ';'));)
        *separator = '\n';
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};
    while (lines_next(&lines))
        if (!add_rule(rules, lines.line, error))
            return error_prefix(error, "in '%s': ", lines.line);
    return true;
}

bool hook_rules_add_specs(struct hook_rules *rules, const char *specs, struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = specs};

    while (lines_next(&lines))
        if (!add_spec(rules, lines.line, error))
            return false;
    return true;
}

void hook_rules_deinit(struct hook_rules *rules)
{
    VECTOR_EACH (family, &rules->families)
        free(family->name);
    VECTOR_EACH (rule, &rules->rules)
        free(rule->function);
    VECTOR_EACH (pattern, &rules->patterns)
        free(pattern->glob);
    VECTOR_FREE(&rules->families);
    VECTOR_FREE(&rules->rules);
    VECTOR_FREE(&rules->patterns);
}

const struct hook_rule *hook_rules_match(const struct hook_rules *rules, const char *symbol)
{
    const struct hook_rule *last = NULL;

    for (size_t choice = 0; choice < ARRAY_LENGTH(prefix_lengths); choice++) {
        for (uint32_t link = rules->buckets[bucket_of(symbol, prefix_lengths[choice])]; link;) {
            const struct hook_pattern *pattern = &rules->patterns.items[link - 1];
            const struct hook_rule *rule = &rules->rules.items[pattern->rule];

            if ((!last || rule > last) && fnmatch(pattern->glob, symbol, 0) == 0)
                last = rule;
            link = pattern->next;
        }
    }
    return last;
}
