#include "replay/variants.h"

#include <ctype.h>

#include "base/text.h"
#include "doctor/allocator_choice.h"
#include "wire/protocol.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const char system_allocator[] = "glibc";

static const struct {
    const char *allocator;
    const char *settings;
} built_in[] = {
    {system_allocator, ""},
    {system_allocator, "MALLOC_ARENA_MAX=1"},
    {system_allocator, "MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=1073741824"},
    {"jemalloc", ""},
    {"jemalloc", "MALLOC_CONF=narenas:1,dirty_decay_ms:0"},
    {"mimalloc", ""},
    {"tcmalloc", ""},
};

static const char *const setting_prefixes[] = {"MALLOC_", "MIMALLOC_", "TCMALLOC_", "GLIBC_TUNABLES="};

static bool add_setting(struct variant *variant, const char *word, struct error *error)
{
    size_t length = strspn(word, NAME_CHARACTERS);

    if (!length || word[length] != '=' || isdigit((unsigned char)*word))
        return error_set(error, "'%s' is not a setting; write the allocator first, then NAME=VALUE for each", word);
    if (text_starts_with(word, "LD_PRELOAD="))
        return error_set(error, "LD_PRELOAD is not a setting; write the library's path first, on its own");
    *VECTOR_ADD(&variant->settings) = text_copy(word);
    return true;
}

bool variants_add(struct variants *variants, const char *text, struct error *error)
{
    AUTO_FREE char *words = text_copy(text);
    struct variant *variant = VECTOR_ADD(variants);
    char *rest = NULL;
    const char *word = strtok_r(words, " ", &rest);
    bool names_allocator = word && !strchr(word, '=');

    variant->allocator = text_copy(names_allocator ? word : system_allocator);
    if (names_allocator)
        word = strtok_r(NULL, " ", &rest);
    for (; word; word = strtok_r(NULL, " ", &rest))
        if (!add_setting(variant, word, error))
            return false;
    if (strcmp(variant->allocator, system_allocator) == 0)
        return true;
    variant->library = allocator_choice_find(variant->allocator, NULL, error);
    return variant->library;
}

static void variant_deinit(struct variant *variant)
{
    VECTOR_FREE_EACH(&variant->settings, free);
    free(variant->allocator);
    free(variant->library);
}

void variants_add_built_in(struct variants *variants, char **missing)
{
    for (size_t index = 0; index < ARRAY_LENGTH(built_in); index++) {
        AUTO_FREE char *text = text_format("%s %s", built_in[index].allocator, built_in[index].settings);
        struct error ignored;

        if (variants_add(variants, text, &ignored))
            continue;
        variant_deinit(&variants->items[--variants->count]);
        if (!*built_in[index].settings)
            text_append(missing, ", ", "%s", built_in[index].allocator);
    }
}

void variants_deinit(struct variants *variants)
{
    VECTOR_EACH (variant, variants)
        variant_deinit(variant);
    VECTOR_FREE(variants);
}

char *variant_describe_settings(const struct variant *variant)
{
    char *text = text_copy("");

    VECTOR_EACH (setting, &variant->settings)
        text_append(&text, " ", "%s", *setting);
    return text;
}

static void append_assignment(char **line, const char *assignment)
{
    const char *value = strchr(assignment, '=') + 1;

    text_append(line, " ", "%.*s", (int)(value - assignment), assignment);
    if (!value[strspn(value, NAME_CHARACTERS "/.,:=+-")]) {
        text_append(line, "", "%s", value);
        return;
    }
    text_append(line, "", "'");
    for (; *value; value++)
        text_append(line, "", "%s%c", *value == '\'' ? "'\\'" : "", *value);
    text_append(line, "", "'");
}

char *variant_shell_prefix(const struct variant *variant)
{
    AUTO_FREE char *preload = variant->library ? text_format("LD_PRELOAD=%s", variant->library) : NULL;
    char *line = text_copy("");

    if (preload)
        append_assignment(&line, preload);
    VECTOR_EACH (setting, &variant->settings)
        append_assignment(&line, *setting);
    return line;
}

static bool is_setting(const char *entry)
{
    for (size_t index = 0; index < ARRAY_LENGTH(setting_prefixes); index++)
        if (text_starts_with(entry, setting_prefixes[index]))
            return true;
    return false;
}

/* Of the inherited preloads only the tracer stays, so that a replay can itself be recorded. */
void variant_enter(const struct variant *variant)
{
    AUTO_FREE char *inherited = text_copy(getenv("LD_PRELOAD"));
    AUTO_FREE char *preloads = text_copy("");
    char **kept = environ;

    for (char **entry = environ; *entry; entry++)
        if (!is_setting(*entry))
            *kept++ = *entry;
    *kept = NULL;
    for (char *rest = inherited, *path; (path = strsep(&rest, ": "));)
        if (strcmp(basename(path), WIRE_TRACER_NAME) == 0)
            text_append(&preloads, ":", "%s", path);
    if (variant->library)
        text_append(&preloads, ":", "%s", variant->library);
    setenv("LD_PRELOAD", preloads, true);
    VECTOR_EACH (setting, &variant->settings)
        putenv(*setting);
}
