/* Leaks that are known and accepted, in LeakSanitizer's syntax. data/suppressions.txt explains it. */
#pragma once

#include "analysis/analysis.h"

enum suppression_scope { SUPPRESS_ANYWHERE, SUPPRESS_OWNER, SUPPRESS_IMPORT, SUPPRESSION_SCOPES };

struct suppression {
    char *glob;
    char *template_glob; /* for the name of a C++ template as a recording spells it, or NULL */
    enum suppression_scope scope;
};

/* All zeros has none. */
struct suppressions {
    VECTOR(struct suppression) rules;
    bool has_built_in;
    uint8_t *matches; /* by address: a cache of the scopes in which rules match it */
};

void suppressions_add_built_in(struct suppressions *suppressions);
bool suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error);
/* `origin` names the text in an error. */
bool suppressions_add_text(struct suppressions *suppressions, const char *origin, const char *text,
                           struct error *error);
void suppressions_deinit(struct suppressions *suppressions);

/* Whether a rule matches the stack. The result is cached, so add all rules first, and always pass the same analysis. */
bool suppressions_match_stack(struct suppressions *suppressions, struct analysis *analysis, uint32_t stack_id);
/* Whether a rule matches the counter set's stack, or the allocation function that it called. */
bool suppressions_match(struct suppressions *suppressions, struct analysis *analysis,
                        const struct counter_set_key *key);
/* Like suppressions_match, but for blocks that a scan found lost. The `import:` rules apply to those too. */
bool suppressions_match_lost(struct suppressions *suppressions, struct analysis *analysis,
                             const struct counter_set_key *key);
