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
    uint8_t *matches; /* by address, once known */
};

void suppressions_add_built_in(struct suppressions *suppressions);
bool suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error);
/* `origin` names the text in an error. */
bool suppressions_add_text(struct suppressions *suppressions, const char *origin, const char *text,
                           struct error *error);
void suppressions_deinit(struct suppressions *suppressions);

/* Always with the same analysis, once all rules have been added. */
bool suppressions_match(struct suppressions *suppressions, struct analysis *analysis,
                        const struct counter_set_key *key);
/* The same for blocks that a scan found lost, to which the rules for imports apply too. */
bool suppressions_match_lost(struct suppressions *suppressions, struct analysis *analysis,
                             const struct counter_set_key *key);
