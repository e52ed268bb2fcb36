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

struct knowledge {
    VECTOR(struct topic) topics;
};

void knowledge_init(struct knowledge *knowledge);
void knowledge_deinit(struct knowledge *knowledge);

/* These return NULL if there is none. */
const struct topic *knowledge_find(const struct knowledge *knowledge, const char *kind, const char *name);
/* The first topic of a kind that has a glob for `name` among its "names". */
const struct topic *knowledge_match(const struct knowledge *knowledge, const char *kind, const char *name);

/* Appends the advice of this name to `*text`, with `value` in place of its {}. */
void knowledge_advise(const struct knowledge *knowledge, char **text, const char *name, const char *value);

bool topic_is(const struct topic *topic, const char *kind);
/* A key that is absent has no words, and NULL as its text. */
const struct topic_entry *topic_get(const struct topic *topic, const char *key);
bool topic_matches(const struct topic *topic, const char *key, const char *name);
