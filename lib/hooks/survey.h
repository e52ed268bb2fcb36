/* Which of a module's functions the rules apply to, and what allocators it has. */
#pragma once

#include "elf/code_image.h"
#include "hooks/rules.h"

struct hook_match {
    const struct hook_rule *rule;
    uint64_t address;
    uint64_t size;
    bool is_exported;
    bool is_clone; /* a compiler's copy, with other arguments */
    char name[WIRE_NAME_SIZE];
};

struct family_evidence {
    bool has_free;
    bool has_clue;
    bool is_excluded;
};

struct hook_survey {
    const struct hook_rules *rules;
    VECTOR(struct hook_match) matches;    /* by address, one for each */
    VECTOR(struct hook_match) forwarders; /* the operators of a shared C++ runtime */
    struct family_evidence *families;     /* by index */
    bool has_malloc;                      /* and free */
    bool exports_malloc;
    const char *allocator; /* the name of the known one that it has, or NULL */
};

void hook_survey_init(struct hook_survey *survey, const struct hook_rules *rules, const struct code_image *image);
void hook_survey_deinit(struct hook_survey *survey);
