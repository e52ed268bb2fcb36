#include "analysis/leaks/suppressions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "analysis/stacks/names.h"
#include "base/lines.h"
#include "base/text.h"

/* An item of `matches` has a bit for each scope in which a rule matches the address, and this bit once it is known. */
enum { JUDGED = 1 << SUPPRESSION_SCOPES };

static const char *const scope_keywords[SUPPRESSION_SCOPES] = {"leak", "owner", "import"};

EMBED_TEXT(built_in_suppressions, "data/suppressions.txt");

enum { MAX_FUNCTION_NAMES = 5 };

/* LeakSanitizer's stacks begin with the function that was called, under one of these names. */
static const char *const function_names[FUNCTION_UNKNOWN + 1][MAX_FUNCTION_NAMES] = {
    [FUNCTION_MALLOC] = {"malloc"},
    [FUNCTION_CALLOC] = {"calloc"},
    [FUNCTION_REALLOC] = {"realloc", "reallocarray"},
    [FUNCTION_ALIGNED] = {"posix_memalign", "aligned_alloc", "memalign", "valloc", "pvalloc"},
    [FUNCTION_NEW] = {"operator new(unsigned long)"},
    [FUNCTION_NEW_ARRAY] = {"operator new[](unsigned long)"},
};

/* Turns a pattern into a glob for fnmatch. In a pattern only *, a leading ^ and a trailing $ are special. */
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

/* LeakSanitizer names a function template with its return type, and may close two lists of arguments with ">>".
 * A recording has no return types, and writes "> >". */
static char *make_template_glob(const char *pattern)
{
    const char *name = name_skip_return_type(pattern);
    AUTO_FREE char *respelled = text_copy(name == pattern ? "" : "^");

    /* A return type alone would match every template. */
    if (!name[strspn(name, "*&$")])
        return NULL;
    for (const char *next = name; *next; next++)
        text_append(&respelled, "", text_starts_with(next, ">>") ? "%c " : "%c", *next);
    return strcmp(respelled, pattern) == 0 ? NULL : make_glob(respelled);
}

/* Some builds of LeakSanitizer call calloc __interceptor_calloc. */
static const char *skip_interceptor(const char *pattern)
{
    static const char prefix[] = "__interceptor_";
    const char *name = pattern + (*pattern == '^');

    return text_starts_with(name, prefix) && isalpha((unsigned char)name[strlen(prefix)]) ? name + strlen(prefix)
                                                                                          : pattern;
}

static bool add_rule(struct suppressions *suppressions, const char *line)
{
    size_t length = strcspn(line, " :");
    const char *colon = line + length + strspn(line + length, " ");
    enum suppression_scope scope = 0;

    while (scope < SUPPRESSION_SCOPES &&
           (length != strlen(scope_keywords[scope]) || strncasecmp(line, scope_keywords[scope], length) != 0))
        scope++;
    if (*colon != ':' || scope == SUPPRESSION_SCOPES)
        return false;
    const char *pattern = skip_interceptor(colon + 1 + strspn(colon + 1, " "));
    if (*pattern)
        *VECTOR_ADD(&suppressions->rules) =
            (struct suppression){make_glob(pattern), make_template_glob(pattern), scope};
    return *pattern != '\0';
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
    struct error unused; /* a unit test checks that the built-in file has no errors */

    suppressions->has_built_in = true;
    suppressions_add_text(suppressions, "suppressions.txt", built_in_suppressions, &unused);
}

bool suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error)
{
    AUTO_FREE char *text = lines_read_file(path, "suppressions", error);

    return text && suppressions_add_text(suppressions, path, text, error);
}

void suppressions_deinit(struct suppressions *suppressions)
{
    VECTOR_EACH (rule, &suppressions->rules) {
        free(rule->glob);
        free(rule->template_glob);
    }
    VECTOR_FREE(&suppressions->rules);
    free(suppressions->matches);
}

static bool glob_matches(const char *glob, const char *text)
{
    return glob && text && fnmatch(glob, text, 0) == 0;
}

static bool matches_frame(const struct suppression *rule, const struct frame *frame)
{
    return glob_matches(rule->glob, frame->function) || glob_matches(rule->glob, frame->file) ||
           glob_matches(rule->glob, frame->module_path) ||
           (glob_matches(rule->template_glob, frame->function) && strchr(frame->function, '<'));
}

static uint8_t match_address(const struct suppressions *suppressions, const struct analysis *analysis, uint32_t node)
{
    uint8_t result = JUDGED;
    struct frame frame;

    for (struct frame_position position = {node, 0};
         position.node == node && stack_tree_next_frame(&analysis->stacks, &position, &frame);) {
        VECTOR_EACH (rule, &suppressions->rules)
            if (matches_frame(rule, &frame))
                result |= 1 << rule->scope;
    }
    return result;
}

/* operator new, strdup and strndup call malloc, but LeakSanitizer replaces them, so its stacks begin with them and have
 * no malloc. Returns LeakSanitizer's name for the stack's innermost frame if it is one of them, or else NULL. */
static const char *find_replaced_function(const struct analysis *analysis, uint32_t stack_id)
{
    struct frame frame = analysis_frame(analysis, (struct frame_position){stack_id, 0});

    if (!frame.function)
        return NULL;
    /* libc's own symbols may call strdup __strdup or __GI___strdup. */
    const char *name = frame.function + strspn(frame.function, "_GI");
    bool is_replaced =
        text_starts_with(name, "operator new") || strcmp(name, "strdup") == 0 || strcmp(name, "strndup") == 0;
    return is_replaced ? name : NULL;
}

static bool matches_function(const struct suppressions *suppressions, const struct analysis *analysis,
                             const struct counter_set_key *key)
{
    const char *const replaced[MAX_FUNCTION_NAMES] = {find_replaced_function(analysis, key->stack_id)};
    const char *const *names = replaced[0] ? replaced : function_names[key->function];

    if (key->heap != HEAP_MALLOC)
        return false;
    VECTOR_EACH (rule, &suppressions->rules)
        for (size_t index = 0; index < MAX_FUNCTION_NAMES; index++)
            if (rule->scope == SUPPRESS_ANYWHERE && glob_matches(rule->glob, names[index]))
                return true;
    return false;
}

static bool matches_stack(struct suppressions *suppressions, struct analysis *analysis, uint32_t stack_id,
                          unsigned scopes)
{
    const struct stack_tree *stacks = &analysis->stacks;
    uint32_t owner = attribution_find_owner(analysis->attribution, stack_id).position.node;

    if (!suppressions->matches)
        suppressions->matches = memory_allocate(stacks->addresses.count, sizeof *suppressions->matches);
    for (uint32_t node = stack_id; node; node = stacks->nodes.items[node].parent) {
        uint8_t *known = &suppressions->matches[stacks->nodes.items[node].address_id];

        *known = *known ? *known : match_address(suppressions, analysis, node);
        if (*known & (node == owner ? scopes | 1U << SUPPRESS_OWNER : scopes))
            return true;
    }
    return false;
}

bool suppressions_match_stack(struct suppressions *suppressions, struct analysis *analysis, uint32_t stack_id)
{
    return matches_stack(suppressions, analysis, stack_id, 1U << SUPPRESS_ANYWHERE);
}

bool suppressions_match(struct suppressions *suppressions, struct analysis *analysis, const struct counter_set_key *key)
{
    return suppressions_match_stack(suppressions, analysis, key->stack_id) ||
           matches_function(suppressions, analysis, key);
}

bool suppressions_match_lost(struct suppressions *suppressions, struct analysis *analysis,
                             const struct counter_set_key *key)
{
    return suppressions_match(suppressions, analysis, key) ||
           (attribution_is_import(analysis->attribution, key->stack_id) &&
            matches_stack(suppressions, analysis, key->stack_id, 1U << SUPPRESS_IMPORT));
}
