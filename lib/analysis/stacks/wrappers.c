#include "analysis/stacks/wrappers.h"

#include <fnmatch.h>

#include "analysis/stacks/names.h"
#include "base/lines.h"

EMBED_TEXT(built_in_wrappers, "data/wrappers.txt");
EMBED_TEXT(built_in_components, "data/components.txt");

static const char *const subject_keywords[RULE_SUBJECTS] = {"module",    "function", "file",   "unnamed", "library",
                                                            "framework", "starter",  "system", "import"};

enum rule_subject rule_take_subject(const char **line)
{
    enum rule_subject subject = 0;

    while (subject < RULE_SUBJECTS && !line_take_keyword(line, subject_keywords[subject]))
        subject++;
    return subject;
}

static bool add_rule(struct wrappers *wrappers, const char *line)
{
    struct wrapper_rule rule = {.subject = RULE_MODULE, .role = ROLE_LOADER};
    const char *name = line_take_keyword(&line, "component") ? line : NULL;
    const char *colon = name ? strchr(name, ':') : NULL;

    if (name && (!colon || colon == name))
        return false;
    if (name)
        line = colon + 1 + strspn(colon + 1, " ");
    if (name || !line_take_keyword(&line, "loader")) {
        rule.role = line_take_keyword(&line, "keep") ? ROLE_OWNER : ROLE_WRAPPER;
        rule.subject = rule_take_subject(&line);
        if (rule.subject == RULE_SUBJECTS)
            return false;
    }
    /* A whole signature, pasted from JSON or a debugger, means its function. */
    rule.glob = rule.subject == RULE_FUNCTION ? name_fold(line) : text_copy(line);
    if (name) {
        const char *end = colon[-1] == ' ' ? colon - 1 : colon;

        rule.component = text_format("%.*s", (int)(end - name), name);
    }
    struct rule_list *list = name ? &wrappers->components : &wrappers->rules;
    *VECTOR_ADD(list) = rule;
    return true;
}

bool wrappers_add_text(struct wrappers *wrappers, const char *origin, const char *text, struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};

    while (lines_next(&lines))
        if (!add_rule(wrappers, lines.line))
            return error_set(error, "%s:%zu: '%s' is not a rule; write 'function GLOB', 'module GLOB' or 'file GLOB'",
                             origin, lines.number, lines.line);
    return true;
}

void wrappers_add_built_in(struct wrappers *wrappers)
{
    struct error unused; /* a unit test checks that the built-in files have no errors */

    wrappers_add_text(wrappers, "wrappers.txt", built_in_wrappers, &unused);
    wrappers_add_text(wrappers, "components.txt", built_in_components, &unused);
}

bool wrappers_add_file(struct wrappers *wrappers, const char *path, struct error *error)
{
    AUTO_FREE char *text = lines_read_file(path, "wrappers", error);

    return text && wrappers_add_text(wrappers, path, text, error);
}

bool wrappers_add_configured(struct wrappers *wrappers, struct error *error)
{
    const char *folder = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    const char *named = getenv("MEMTRACK_WRAPPERS");
    AUTO_FREE char *path = folder && *folder ? text_format("%s/memtrack/wrappers.txt", folder)
                                             : text_format("%s/.config/memtrack/wrappers.txt", home ? home : "");

    if (access(path, F_OK) == 0 && !wrappers_add_file(wrappers, path, error))
        return false;
    return !named || !*named || wrappers_add_file(wrappers, named, error) || error_prefix(error, "MEMTRACK_WRAPPERS: ");
}

void wrappers_deinit(struct wrappers *wrappers)
{
    VECTOR_EACH (rule, &wrappers->rules)
        free(rule->glob);
    VECTOR_EACH (rule, &wrappers->components) {
        free(rule->glob);
        free(rule->component);
    }
    VECTOR_FREE(&wrappers->rules);
    VECTOR_FREE(&wrappers->components);
}

bool rule_matches(enum rule_subject subject, const char *glob, const char *text)
{
    switch (subject) {
    case RULE_MODULE:
    case RULE_UNNAMED:
        return module_matches(glob, text);
    case RULE_FILE:
    case RULE_LIBRARY:
    case RULE_SYSTEM:
        return path_matches(glob, text);
    default:
        /* This runs for every rule and name, so fnmatch is skipped when the first characters already differ. */
        return (*glob == *text || strchr("*?[\\", *glob)) && fnmatch(glob, text, 0) == 0;
    }
}

uint32_t wrappers_match(const struct rule_list *rules, enum rule_subject subject, const char *text)
{
    AUTO_FREE char *folded = subject == RULE_FUNCTION ? name_fold(text) : NULL;

    for (size_t number = rules->count; number; number--) {
        const struct wrapper_rule *rule = &rules->items[number - 1];

        if (rule->subject == subject && rule_matches(subject, rule->glob, folded ? folded : text))
            return (uint32_t)number;
    }
    return 0;
}
