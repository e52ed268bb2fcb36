#include "doctor/rules.h"

#include <assert.h>
#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"

EMBED_TEXT(built_in_doctor_rules, "data/doctor.txt");

static const char placeholder[] = "{}";

static struct topic_entry *find_entry(const struct topic *topic, const char *key)
{
    VECTOR_EACH (entry, &topic->entries)
        if (strcmp(entry->key, key) == 0)
            return entry;
    return NULL;
}

static void add_values(struct topic *topic, const char *key, char *values)
{
    struct topic_entry *entry = find_entry(topic, key);

    if (!entry) {
        entry = VECTOR_ADD(&topic->entries);
        entry->key = text_copy(key);
    }
    for (const char *word; (word = strsep(&values, " "));) {
        text_append(&entry->text, " ", "%s", word);
        *VECTOR_ADD(&entry->words) = text_copy(word);
    }
}

void doctor_rules_init(struct doctor_rules *doctor_rules)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_doctor_rules};
    struct topic *topic = NULL;

    *doctor_rules = (struct doctor_rules){0};
    while (lines_next(&lines)) {
        char *rest = lines.line;
        const char *key = strsep(&rest, " ");

        if (key[0] == '[') {
            topic = VECTOR_ADD(&doctor_rules->topics);
            topic->kind = text_copy(key + 1);
            topic->name = text_copy(strsep(&rest, "]"));
        } else if (topic) {
            add_values(topic, key, rest);
        }
    }
}

void doctor_rules_deinit(struct doctor_rules *doctor_rules)
{
    VECTOR_EACH (topic, &doctor_rules->topics) {
        VECTOR_EACH (entry, &topic->entries) {
            VECTOR_EACH (word, &entry->words)
                free(*word);
            VECTOR_FREE(&entry->words);
            free(entry->key);
            free(entry->text);
        }
        VECTOR_FREE(&topic->entries);
        free(topic->kind);
        free(topic->name);
    }
    VECTOR_FREE(&doctor_rules->topics);
}

const struct topic *doctor_rules_find(const struct doctor_rules *doctor_rules, const char *kind, const char *name)
{
    VECTOR_EACH (topic, &doctor_rules->topics)
        if (topic_is(topic, kind) && strcmp(topic->name, name) == 0)
            return topic;
    return NULL;
}

const struct topic *doctor_rules_match(const struct doctor_rules *doctor_rules, const char *kind, const char *name)
{
    VECTOR_EACH (topic, &doctor_rules->topics)
        if (topic_is(topic, kind) && topic_matches(topic, "names", name))
            return topic;
    return NULL;
}

void doctor_rules_advise(const struct doctor_rules *doctor_rules, char **text, const char *name, const char *value)
{
    const struct topic *topic = doctor_rules_find(doctor_rules, "advice", name);

    assert(topic);
    const char *advice = topic_get(topic, "text")->text;
    assert(advice);
    const char *gap = strstr(advice, placeholder);
    if (gap)
        text_append(text, " ", "%.*s%s%s", (int)(gap - advice), advice, value, gap + strlen(placeholder));
    else
        text_append(text, " ", "%s", advice);
}

bool topic_is(const struct topic *topic, const char *kind)
{
    return strcmp(topic->kind, kind) == 0;
}

const struct topic_entry *topic_get(const struct topic *topic, const char *key)
{
    static const struct topic_entry absent;
    const struct topic_entry *entry = find_entry(topic, key);

    return entry ? entry : &absent;
}

bool topic_matches(const struct topic *topic, const char *key, const char *name)
{
    const struct topic_entry *entry = topic_get(topic, key);

    VECTOR_EACH (glob, &entry->words)
        if (fnmatch(*glob, name, 0) == 0)
            return true;
    return false;
}
