/* Which functions are hooked: those in data/allocators.txt, and the user's own. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "wire/patch.h"

enum family_kind { FAMILY_STANDARD, FAMILY_SYSTEM, FAMILY_ALLOCATOR, FAMILY_POOL, FAMILY_USER };

/* The functions of one section, or of one --hook. */
struct hook_family {
    enum family_kind kind;
    char *name;
};

/* data/allocators.txt explains these. Only the first three are found by hook_rules_match. */
enum rule_kind { RULE_HOOK, RULE_CLUE, RULE_UNLESS, RULE_SONAME, RULE_EXPORTS, RULE_IGNORE, RULE_KINDS };

struct hook_rule {
    size_t family; /* an index */
    enum rule_kind kind;
    char *function; /* as it was written; for RULE_SONAME, a glob of sonames */
    struct wire_signature signature;
    char *helpers[WIRE_MAX_HELPERS]; /* the names after `with`, or NULL */
    char *soname;                    /* the glob after `in`, or NULL */
};

struct hook_pattern {
    size_t rule; /* an index */
    char *glob;
    uint32_t next; /* in its bucket; an index plus one */
};

enum { RULE_BUCKETS = 1 << 13 };

/* All zeros has no rules. Once filled, it may be used by several threads. */
struct hook_rules {
    VECTOR(struct hook_family) families;
    VECTOR(struct hook_rule) rules;
    VECTOR(struct hook_pattern) patterns;
    uint32_t buckets[RULE_BUCKETS]; /* by a hash of a symbol's first characters */
};

void hook_rules_add_built_in(struct hook_rules *rules);
/* `origin` names the text in an error. */
bool hook_rules_add_text(struct hook_rules *rules, const char *origin, const char *text, struct error *error);
/* Each line is what one --hook takes. */
bool hook_rules_add_specs(struct hook_rules *rules, const char *specs, struct error *error);
void hook_rules_deinit(struct hook_rules *rules);

/* Returns the last rule that matches a symbol, or NULL. */
const struct hook_rule *hook_rules_match(const struct hook_rules *rules, const char *symbol);
/* The same among the families before that of `rule`. Several allocators may have a function of one name. */
const struct hook_rule *hook_rules_match_earlier(const struct hook_rules *rules, const char *symbol,
                                                 const struct hook_rule *rule);

static inline const struct hook_family *hook_rule_family(const struct hook_rules *rules, const struct hook_rule *rule)
{
    return &rules->families.items[rule->family];
}
