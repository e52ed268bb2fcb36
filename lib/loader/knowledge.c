#include "loader/knowledge.h"

#include <assert.h>
#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"

EMBED_TEXT(built_in_knowledge, "data/doctor.txt");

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

void knowledge_init(struct knowledge *knowledge)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_knowledge};
    struct topic *topic = NULL;

    *knowledge = (struct knowledge){0};
    while (lines_next(&lines)) {
        char *rest = lines.line;
        const char *key = strsep(&rest, " ");

        if (key[0] == '[') {
            topic = VECTOR_ADD(&knowledge->topics);
            topic->kind = text_copy(key + 1);
            topic->name = text_copy(strsep(&rest, "]"));
        } else if (topic) {
            add_values(topic, key, rest);
        }
    }
}

void knowledge_deinit(struct knowledge *knowledge)
{
    VECTOR_EACH (topic, &knowledge->topics) {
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
    VECTOR_FREE(&knowledge->topics);
}

const struct topic *knowledge_find(const struct knowledge *knowledge, const char *kind, const char *name)
{
    VECTOR_EACH (topic, &knowledge->topics)
        if (topic_is(topic, kind) && strcmp(topic->name, name) == 0)
            return topic;
    return NULL;
}

const struct topic *knowledge_match(const struct knowledge *knowledge, const char *kind, const char *name)
{
    VECTOR_EACH (topic, &knowledge->topics)
        if (topic_is(topic, kind) && topic_matches(topic, "names", name))
            return topic;
    return NULL;
}

void knowledge_advise(const struct knowledge *knowledge, char **text, const char *name, const char *value)
{
    const struct topic *topic = knowledge_find(knowledge, "advice", name);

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
