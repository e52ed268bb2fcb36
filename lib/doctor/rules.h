/* The sections of data/doctor.txt, whose first lines say what each kind and key means. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct topic_entry {
    char *key;
    char *text;
    VECTOR(char *) words;
};

struct topic {
    char *kind;
    char *name;
    VECTOR(struct topic_entry) entries;
};

struct doctor_rules {
    VECTOR(struct topic) topics;
};

void doctor_rules_init(struct doctor_rules *doctor_rules);
void doctor_rules_deinit(struct doctor_rules *doctor_rules);

/* These return NULL if there is none. */
const struct topic *doctor_rules_find(const struct doctor_rules *doctor_rules, const char *kind, const char *name);
/* The first topic of a kind that has a glob for `name` among its "names". */
const struct topic *doctor_rules_match(const struct doctor_rules *doctor_rules, const char *kind, const char *name);

/* Appends the advice of this name to `*text`, with `value` in place of its {}. */
void doctor_rules_advise(const struct doctor_rules *doctor_rules, char **text, const char *name, const char *value);

bool topic_is(const struct topic *topic, const char *kind);
/* A key that is absent has no words, and NULL as its text. */
const struct topic_entry *topic_get(const struct topic *topic, const char *key);
bool topic_matches(const struct topic *topic, const char *key, const char *name);
