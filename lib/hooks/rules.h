/* Which functions are hooked. data/allocators.txt lists them, and explains the syntax. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "wire/patch.h"

enum family_kind { FAMILY_STANDARD, FAMILY_SYSTEM, FAMILY_ALLOCATOR };

/* The functions of one section. */
struct hook_family {
    enum family_kind kind;
    char *name;
};

struct hook_rule {
    size_t family; /* an index */
    char *pattern;
    size_t literal_length; /* every symbol that matches begins with this much of the pattern */
    struct wire_signature signature;
};

enum { RULE_FILTER_SIZE = 1 << 12 };

/* All zeros has no rules. Once filled, it may be used by several threads. */
struct hook_rules {
    VECTOR(struct hook_family) families;
    VECTOR(struct hook_rule) rules;
    bool may_match[RULE_FILTER_SIZE]; /* by a hash of a symbol's first characters */
};

void hook_rules_add_built_in(struct hook_rules *rules);
/* `origin` names the text in an error. */
bool hook_rules_add_text(struct hook_rules *rules, const char *origin, const char *text, struct error *error);
void hook_rules_deinit(struct hook_rules *rules);

/* Returns the last rule that matches a symbol, or NULL. */
const struct hook_rule *hook_rules_match(const struct hook_rules *rules, const char *symbol);
