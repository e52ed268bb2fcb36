#include "hooks/rules.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/lines.h"
#include "hooks/signature.h"

enum { FILTERED_CHARACTERS = 3, HASH_FACTOR = 31 };

EMBED_TEXT(built_in_rules, "data/allocators.txt");

static size_t filter_index(const char *symbol)
{
    size_t hash = 0;

    for (size_t index = 0; index < FILTERED_CHARACTERS && symbol[index]; index++)
        hash = hash * HASH_FACTOR + (unsigned char)symbol[index];
    return hash % RULE_FILTER_SIZE;
}

static bool add_family(struct hook_rules *rules, const char *line)
{
    enum family_kind kind = FAMILY_ALLOCATOR;

    if (strcasecmp(line, "standard") == 0)
        kind = FAMILY_STANDARD;
    else if (strcasecmp(line, "system") == 0)
        kind = FAMILY_SYSTEM;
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
    if (!(rule.pattern = signature_parse(line, &rule.signature, error)))
        return false;
    rule.literal_length = strcspn(rule.pattern, "*?[");
    if (rule.pattern[rule.literal_length] && rule.literal_length < FILTERED_CHARACTERS)
        memset(rules->may_match, true, sizeof rules->may_match);
    rules->may_match[filter_index(rule.pattern)] = true;
    *VECTOR_ADD(&rules->rules) = rule;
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

void hook_rules_deinit(struct hook_rules *rules)
{
    VECTOR_EACH (family, &rules->families)
        free(family->name);
    VECTOR_EACH (rule, &rules->rules)
        free(rule->pattern);
    VECTOR_FREE(&rules->families);
    VECTOR_FREE(&rules->rules);
}

const struct hook_rule *hook_rules_match(const struct hook_rules *rules, const char *symbol)
{
    for (size_t index = rules->may_match[filter_index(symbol)] ? rules->rules.count : 0; index--;) {
        const struct hook_rule *rule = &rules->rules.items[index];

        if (strncmp(rule->pattern, symbol, rule->literal_length) == 0 && fnmatch(rule->pattern, symbol, 0) == 0)
            return rule;
    }
    return NULL;
}
