#include "doctor/rules.h"

#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"

EMBED_TEXT(built_in_doctor_rules, "data/doctor.txt");

static enum section_kind parse_kind(const char *name)
{
    static const char *const names[SECTION_KINDS] = {"runtime", "allocator", "source", "host", "advice"};
    enum section_kind kind = 0;

    while (kind < SECTION_KINDS && strcmp(names[kind], name) != 0)
        kind++;
    return kind;
}

static struct section_entry *find_entry(const struct rule_section *section, const char *key)
{
    VECTOR_EACH (entry, &section->entries)
        if (strcmp(entry->key, key) == 0)
            return entry;
    return NULL;
}

static void add_values(struct rule_section *section, const char *key, char *values)
{
    struct section_entry *entry = find_entry(section, key);

    if (!entry) {
        entry = VECTOR_ADD(&section->entries);
        entry->key = text_copy(key);
    }
    while (values) {
        const char *word = strsep(&values, " ");

        text_append(&entry->text, " ", "%s", word);
        *VECTOR_ADD(&entry->words) = text_copy(word);
    }
}

const section_vector *doctor_rules(void)
{
    static section_vector rules;
    CLEANUP(lines_deinit) struct lines lines = {.rest = built_in_doctor_rules};
    struct rule_section *section = NULL;

    if (rules.count)
        return &rules;
    while (lines_next(&lines)) {
        char *rest = lines.line;
        const char *key = strsep(&rest, " ");

        if (key[0] == '[') {
            section = VECTOR_ADD(&rules);
            section->kind = parse_kind(key + 1);
            section->name = text_copy(strsep(&rest, "]"));
        } else if (section) {
            add_values(section, key, rest);
        }
    }
    return &rules;
}

const struct rule_section *doctor_rules_find(enum section_kind kind, const char *name)
{
    VECTOR_EACH (section, doctor_rules())
        if (section->kind == kind && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct rule_section *doctor_rules_match(enum section_kind kind, const char *name)
{
    VECTOR_EACH (section, doctor_rules())
        if (section->kind == kind && section_matches(section, "names", name))
            return section;
    return NULL;
}

const struct section_entry *section_get(const struct rule_section *section, const char *key)
{
    static const struct section_entry absent;
    const struct section_entry *entry = find_entry(section, key);

    return entry ? entry : &absent;
}

bool section_matches(const struct rule_section *section, const char *key, const char *name)
{
    const struct section_entry *entry = section_get(section, key);

    VECTOR_EACH (glob, &entry->words)
        if (fnmatch(*glob, name, 0) == 0)
            return true;
    return false;
}
