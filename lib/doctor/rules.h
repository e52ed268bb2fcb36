/* The sections of data/doctor.txt, whose first lines say what each kind and key means. */
#pragma once

#include "base/vector.h"

enum section_kind { SECTION_RUNTIME, SECTION_ALLOCATOR, SECTION_SOURCE, SECTION_HOST, SECTION_ADVICE, SECTION_KINDS };

/* The values of one key, both joined into a text and as words. */
struct section_entry {
    char *key;
    char *text;
    VECTOR(char *) words;
};

struct rule_section {
    enum section_kind kind;
    char *name;
    VECTOR(struct section_entry) entries;
};

typedef VECTOR(struct rule_section) section_vector;

/* The rules are parsed at the first call, which must not race with another, and are never freed. */
const section_vector *doctor_rules(void);

/* These find a section by its own name, or by a glob among its "names". They return NULL if there is none. */
const struct rule_section *doctor_rules_find(enum section_kind kind, const char *name);
const struct rule_section *doctor_rules_match(enum section_kind kind, const char *name);

/* A key that is absent has no words, and NULL as its text. */
const struct section_entry *section_get(const struct rule_section *section, const char *key);
bool section_matches(const struct rule_section *section, const char *key, const char *name);
