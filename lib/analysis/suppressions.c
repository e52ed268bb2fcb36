#include "analysis/suppressions.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/lines.h"
#include "base/text.h"

enum { JUDGED = 1, MATCHES_ANYWHERE = 2, MATCHES_AS_OWNER = 4 };

EMBED_TEXT(built_in_suppressions, "data/suppressions.txt");

/* In a pattern only *, a leading ^ and a trailing $ are special. */
static char *make_glob(const char *pattern)
{
    size_t length = strlen(pattern);
    bool has_start = *pattern == '^';
    bool has_end = pattern[length - 1] == '$';
    char *glob = text_copy(has_start ? "" : "*");

    for (const char *next = pattern + has_start; next < pattern + length - has_end; next++)
        text_append(&glob, "", strchr("?[\\", *next) ? "\\%c" : "%c", *next);
    text_append(&glob, "", "%s", has_end ? "" : "*");
    return glob;
}

static bool add_rule(struct suppressions *suppressions, const char *line)
{
    size_t length = strcspn(line, " :");
    const char *colon = line + length + strspn(line + length, " ");
    bool of_owner = length == strlen("owner") && strncasecmp(line, "owner", length) == 0;

    if (*colon != ':' || (!of_owner && (length != strlen("leak") || strncasecmp(line, "leak", length) != 0)))
        return false;
    const char *pattern = colon + 1 + strspn(colon + 1, " ");
    if (*pattern)
        *VECTOR_ADD(&suppressions->rules) = (struct suppression){make_glob(pattern), of_owner};
    return *pattern;
}

bool suppressions_add_text(struct suppressions *suppressions, const char *origin, const char *text, struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};

    while (lines_next(&lines))
        if (!add_rule(suppressions, lines.line))
            return error_set(
                error,
                "%s:%zu: '%s' is not a suppression; write 'leak:PATTERN', with part of a function, file or module",
                origin, lines.number, lines.line);
    return true;
}

void suppressions_add_built_in(struct suppressions *suppressions)
{
    struct error unused; /* a unit test reads the same file */

    suppressions_add_text(suppressions, "suppressions.txt", built_in_suppressions, &unused);
}

bool suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error)
{
    AUTO_FREE char *text = lines_read_file(path, "suppressions", error);

    return text && suppressions_add_text(suppressions, path, text, error);
}

void suppressions_deinit(struct suppressions *suppressions)
{
    VECTOR_EACH (rule, &suppressions->rules)
        free(rule->glob);
    VECTOR_FREE(&suppressions->rules);
    free(suppressions->matches);
}

static uint8_t judge(const struct suppressions *suppressions, const struct analysis *analysis, uint32_t node)
{
    uint8_t result = JUDGED;
    struct frame frame;

    for (struct frame_position position = {node, 0};
         position.node == node && stack_table_next_frame(&analysis->stacks, analysis->recording, &position, &frame);) {
        const char *const texts[] = {frame.function, frame.file, frame.module_path};

        VECTOR_EACH (rule, &suppressions->rules)
            for (size_t index = 0; index < ARRAY_LENGTH(texts); index++)
                if (texts[index] && fnmatch(rule->glob, texts[index], 0) == 0)
                    result |= rule->of_owner ? MATCHES_AS_OWNER : MATCHES_ANYWHERE;
    }
    return result;
}

bool suppressions_match(struct suppressions *suppressions, struct analysis *analysis, uint32_t stack_id)
{
    const struct stack_table *stacks = &analysis->stacks;
    uint32_t owner = owners_find(analysis->owners, stack_id).position.node;

    if (!suppressions->matches)
        suppressions->matches = memory_allocate(stacks->addresses.count, sizeof *suppressions->matches);
    for (uint32_t node = stack_id; node; node = stacks->nodes.items[node].parent) {
        uint8_t *known = &suppressions->matches[stacks->nodes.items[node].address_id];

        *known = *known ? *known : judge(suppressions, analysis, node);
        if (*known & (node == owner ? MATCHES_ANYWHERE | MATCHES_AS_OWNER : MATCHES_ANYWHERE))
            return true;
    }
    return false;
}
