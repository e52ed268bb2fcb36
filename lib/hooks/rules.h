/* The rules that say which functions are hooked, from data/allocators.txt and from the user's --hook options. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "wire/patch.h"

enum family_kind { FAMILY_STANDARD, FAMILY_SYSTEM, FAMILY_ALLOCATOR, FAMILY_POOL, FAMILY_USER };

/* A family is the functions of one section of allocators.txt, or of one --hook. */
struct hook_family {
    enum family_kind kind;
    char *name;
};

/* data/allocators.txt explains these. Only the first three are found by hook_rules_match. */
enum rule_kind { RULE_HOOK, RULE_CLUE, RULE_UNLESS, RULE_SONAME, RULE_EXPORTS, RULE_IGNORE, RULE_KINDS };

struct hook_rule {
    size_t family; /* an index in `families` */
    enum rule_kind kind;
    char *function; /* as it was written; for RULE_SONAME, a glob of sonames */
    struct wire_signature signature;
    char *helpers[WIRE_MAX_HELPERS]; /* the names after `with`, or NULL */
    char *soname;                    /* the glob after `in`, or NULL */
};

struct hook_pattern {
    size_t rule; /* an index in `rules` */
    char *glob;
    uint32_t next; /* the index plus one of the next pattern in the bucket, or 0 */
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
/* Looks only at the families before the index `family`, since several allocators may have a function of one name. */
const struct hook_rule *hook_rules_match_before(const struct hook_rules *rules, const char *symbol, size_t family);

static inline const struct hook_family *hook_rule_family(const struct hook_rules *rules, const struct hook_rule *rule)
{
    return &rules->families.items[rule->family];
}

static inline bool hook_rule_is_users(const struct hook_rules *rules, const struct hook_rule *rule)
{
    return hook_rule_family(rules, rule)->kind == FAMILY_USER;
}
