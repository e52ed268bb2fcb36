#include "hooks/rules.h"

#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"
#include "hooks/signature.h"

/* A library may have half a million symbols, and most begin with _ZN. So a pattern is hashed by a prefix, of the
 * greatest of these lengths that has no wildcard in it. */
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

/* Adds a pattern to the rule that was added last, and takes ownership of the glob. */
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

/* Ends the text before a word that has spaces around it, and returns what follows the word, or NULL. */
static char *cut_at(char *text, const char *word)
{
    char *place = strstr(text, word);

    if (!place)
        return NULL;
    *place = '\0';
    return place + strlen(word);
}

/* Adds a line that lists globs rather than describes a function. Returns false for any other line. */
static bool add_globs(struct hook_rules *rules, const char *line)
{
    static const char *const keywords[RULE_KINDS] = {[RULE_CLUE] = "clue",
                                                     [RULE_UNLESS] = "unless",
                                                     [RULE_SONAME] = "library",
                                                     [RULE_EXPORTS] = "exports",
                                                     [RULE_IGNORE] = "ignore"};
    enum rule_kind kind = RULE_CLUE;

    while (kind < RULE_KINDS && !line_take_keyword(&line, keywords[kind]))
        kind++;
    if (kind == RULE_KINDS)
        return false;
    AUTO_FREE char *globs = text_copy(line);
    const char *soname = cut_at(globs, " in ");
    char *rest = NULL;
    for (char *glob = strtok_r(globs, " ", &rest); glob; glob = strtok_r(NULL, " ", &rest)) {
        *VECTOR_ADD(&rules->rules) = (struct hook_rule){.family = rules->families.count - 1,
                                                        .kind = kind,
                                                        .function = text_copy(glob),
                                                        .soname = text_copy(soname)};
        if (kind == RULE_CLUE || kind == RULE_UNLESS)
            add_pattern(rules, text_copy(glob));
    }
    return true;
}

static bool name_helpers(struct hook_rule *rule, char *names, struct error *error)
{
    char *rest = NULL;
    size_t count = 0;

    for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        if (count == WIRE_MAX_HELPERS)
            return error_set(error, "'with' is followed by at most %d functions", WIRE_MAX_HELPERS);
        rule->helpers[count++] = text_copy(name);
    }
    return true;
}

/* A user's rule has less syntax than a built-in one. Argument names that only built-in rules know are ignored. */
static bool restrict_to_users(struct wire_signature *signature, struct error *error)
{
    signature->usable_size = (struct wire_operand){0};
    signature->own_buffer = (struct wire_operand){0};
    signature->mallocx_flags = (struct wire_operand){0};
    if (!wire_action_allocates(signature->action) && signature->action != WIRE_ACTION_FREE)
        return error_set(error, "a hook is one of alloc, realloc and free");
    return signature->result == WIRE_RESULT_PLAIN || signature->result == WIRE_RESULT_STRING ||
           signature->result == WIRE_RESULT_BACKING ||
           error_set(error, "'->' is followed by status, string or backing");
}

static bool add_rule(struct hook_rules *rules, const char *line, struct error *error)
{
    struct hook_rule rule = {.family = rules->families.count - 1};

    if (!rules->families.count)
        return error_set(error, "it comes before the first section");
    bool is_users = hook_rule_is_users(rules, &rule);
    if (!is_users && add_globs(rules, line))
        return true;
    AUTO_FREE char *description = text_copy(line);
    char *helpers = is_users ? NULL : cut_at(description, " with ");
    rule.function = signature_parse(description, &rule.signature, error);
    if (!rule.function)
        return false;
    struct hook_rule *added = VECTOR_ADD(&rules->rules);
    *added = rule;
    if ((helpers && !name_helpers(added, helpers, error)) || (is_users && !restrict_to_users(&added->signature, error)))
        return false;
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

/* Adds a line with an @ once for each prefix, which takes the place of each @. Adds any other line as it is. */
static bool add_prefixed_rules(struct hook_rules *rules, const char *line, const char *prefixes, struct error *error)
{
    AUTO_FREE char *words = text_copy(prefixes);
    char *rest = NULL;

    if (!strchr(line, '@'))
        return add_rule(rules, line, error);
    if (!words)
        return error_set(error, "it has an @, but no line of prefixes comes before it");
    for (char *prefix = strtok_r(words, " ", &rest); prefix; prefix = strtok_r(NULL, " ", &rest)) {
        AUTO_FREE char *expanded = NULL;
        const char *part = line;

        for (; strchr(part, '@'); part = strchr(part, '@') + 1)
            text_append(&expanded, "", "%.*s%s", (int)strcspn(part, "@"), part, strcmp(prefix, "-") == 0 ? "" : prefix);
        text_append(&expanded, "", "%s", part);
        if (!add_rule(rules, expanded, error))
            return false;
    }
    return true;
}

bool hook_rules_add_text(struct hook_rules *rules, const char *origin, const char *text, struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};
    AUTO_FREE char *prefixes = NULL;

    while (lines_next(&lines)) {
        const char *line = lines.line;

        if (line_take_keyword(&line, "prefixes")) {
            free(prefixes);
            prefixes = text_copy(line);
        } else if (!add_family(rules, line) && !add_prefixed_rules(rules, line, prefixes, error)) {
            return error_prefix(error, "%s:%zu: '%s': ", origin, lines.number, line);
        }
    }
    return true;
}

void hook_rules_add_built_in(struct hook_rules *rules)
{
    struct error unused; /* a unit test makes sure that the file has no error */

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
    for (char *separator = strchr(text, ';'); separator; separator = strchr(separator, ';'))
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
    VECTOR_EACH (rule, &rules->rules) {
        free(rule->function);
        free(rule->soname);
        for (size_t index = 0; index < WIRE_MAX_HELPERS; index++)
            free(rule->helpers[index]);
    }
    VECTOR_EACH (pattern, &rules->patterns)
        free(pattern->glob);
    VECTOR_FREE(&rules->families);
    VECTOR_FREE(&rules->rules);
    VECTOR_FREE(&rules->patterns);
}

const struct hook_rule *hook_rules_match_before(const struct hook_rules *rules, const char *symbol, size_t family)
{
    const struct hook_rule *last = NULL;

    for (size_t choice = 0; choice < ARRAY_LENGTH(prefix_lengths); choice++) {
        for (uint32_t link = rules->buckets[bucket_of(symbol, prefix_lengths[choice])]; link;) {
            const struct hook_pattern *pattern = &rules->patterns.items[link - 1];
            const struct hook_rule *rule = &rules->rules.items[pattern->rule];

            if (rule->family < family && (!last || rule > last) && fnmatch(pattern->glob, symbol, 0) == 0)
                last = rule;
            link = pattern->next;
        }
    }
    return last;
}

const struct hook_rule *hook_rules_match(const struct hook_rules *rules, const char *symbol)
{
    return hook_rules_match_before(rules, symbol, rules->families.count);
}
