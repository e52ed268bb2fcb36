#include "analysis/wrappers.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

#include "analysis/names.h"

enum { MAX_FILE_BYTES = 1 << 20 };

/* The assembler finds the file through the compiler's -I options. */
__asm__(".pushsection .rodata\n"
        "built_in_wrappers:\n"
        ".incbin \"data/wrappers.txt\"\n"
        ".byte 0\n"
        ".popsection");
extern const char built_in_wrappers[] __attribute__((visibility("hidden")));

static const char *const subject_keywords[RULE_SUBJECTS] = {"module", "function", "file", "unnamed"};

/* What editors and web pages leave in a text unseen: a tab, a no-break space, a zero-width space, a byte order mark. */
static const char *const blanks[] = {"\t", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

/* Leaves single spaces between words, and drops a comment. A # within a word belongs to it, as in {lambda#1}. */
static void normalize(char *line)
{
    char *end = line;

    for (size_t index = 0; index < ARRAY_LENGTH(blanks); index++)
        for (char *blank = line; (blank = strstr(blank, blanks[index]));)
            memset(blank, ' ', strlen(blanks[index]));
    for (const char *next = line; *next; next++) {
        bool starts_word = end == line || end[-1] == ' ';

        if (starts_word && *next == '#')
            break;
        if (!starts_word || *next != ' ')
            *end++ = *next;
    }
    end -= end > line && end[-1] == ' ';
    *end = '\0';
}

static bool take_keyword(const char **line, const char *keyword)
{
    size_t length = strlen(keyword);

    if (strncasecmp(*line, keyword, length) != 0 || (*line)[length] != ' ')
        return false;
    *line += length + 1;
    return true;
}

static bool add_rule(struct wrappers *wrappers, const char *line)
{
    struct wrapper_rule rule = {.subject = RULE_MODULE, .role = ROLE_LOADER};

    if (!take_keyword(&line, "loader")) {
        rule.role = take_keyword(&line, "keep") ? ROLE_OWNER : ROLE_WRAPPER;
        while (!take_keyword(&line, subject_keywords[rule.subject]))
            if (++rule.subject == RULE_SUBJECTS)
                return false;
    }
    /* A whole signature, pasted from JSON or a debugger, means its function. */
    rule.glob = rule.subject == RULE_FUNCTION ? name_fold(line) : text_copy(line);
    *VECTOR_ADD(&wrappers->rules) = rule;
    return true;
}

bool wrappers_add_text(struct wrappers *wrappers, const char *origin, const char *text, struct error *error)
{
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        AUTO_FREE char *line = text_format("%.*s", (int)length, text);

        normalize(line);
        if (*line && !add_rule(wrappers, line))
            return error_set(error, "%s:%zu: '%s' is not a rule; write 'function GLOB', 'module GLOB' or 'file GLOB'",
                             origin, number, line);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return true;
}

void wrappers_add_built_in(struct wrappers *wrappers)
{
    struct error unused; /* a unit test reads the same file */

    wrappers_add_text(wrappers, "wrappers.txt", built_in_wrappers, &unused);
}

bool wrappers_add_file(struct wrappers *wrappers, const char *path, struct error *error)
{
    AUTO_FREE char *text = memory_allocate(MAX_FILE_BYTES + 1, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (failure)
        return error_set(error, "cannot read the wrappers in %s: %s; check the path", path, strerror(failure));
    if (strlen(text) != size)
        return error_set(error, "%s is not plain text; save the wrappers as UTF-8", path);
    if (size == MAX_FILE_BYTES)
        return error_set(error, "%s is too long to be a list of wrappers; check the path", path);
    return wrappers_add_text(wrappers, path, text, error);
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
    VECTOR_FREE(&wrappers->rules);
}

static bool function_matches(const char *glob, const char *folded)
{
    /* Most rules differ in their first character, and this runs for every rule and name. */
    return (*glob == *folded || strchr("*?[\\", *glob)) && fnmatch(glob, folded, 0) == 0;
}

uint32_t wrappers_match(const struct wrappers *wrappers, enum rule_subject subject, const char *text)
{
    AUTO_FREE char *folded = subject == RULE_FUNCTION ? name_fold(text) : NULL;

    for (size_t number = wrappers->rules.count; number; number--) {
        const struct wrapper_rule *rule = &wrappers->rules.items[number - 1];

        if (rule->subject != subject)
            continue;
        if (folded ? function_matches(rule->glob, folded)
                   : (subject == RULE_FILE ? path_matches : module_matches)(rule->glob, text))
            return (uint32_t)number;
    }
    return 0;
}
