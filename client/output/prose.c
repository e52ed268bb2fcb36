#include "client/output/prose.h"

#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_WARNINGS = 6 };

static const char *const style_codes[] = {
    [STYLE_PLAIN] = NULL, [STYLE_STRONG] = "1", [STYLE_FAINT] = "2", [STYLE_WARNING] = "33"};

void prose_write(const struct terminal *terminal, enum style style, const char *printable)
{
    if (terminal->colour && style_codes[style])
        printf("\033[%sm%s\033[0m", style_codes[style], printable);
    else
        fputs(printable, stdout);
}

void prose_write_wrapped(const struct terminal *terminal, enum style style, const char *wrapped, int indent)
{
    for (const char *next = wrapped;; next++) {
        size_t length = strcspn(next, " \n");
        AUTO_FREE char *word = text_format("%.*s", (int)length, next);

        prose_write(terminal, style, word);
        next += length;
        if (!*next)
            return;
        printf("%c%*s", *next, *next == '\n' ? indent : 0, "");
    }
}

void prose_print(const struct report *report, enum style style, const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
    AUTO_FREE char *printable = text_printable(text);
    if (report->terminal.columns && text_width(printable) > report->terminal.columns) {
        AUTO_FREE char *wrapped = text_wrap(printable, report->terminal.columns, true);

        prose_write_wrapped(&report->terminal, style, wrapped, 0);
    } else {
        prose_write(&report->terminal, style, printable);
    }
    putchar('\n');
}

static void append_option(char **command, const char *name, const char *value)
{
    shell_append_word(command, name);
    shell_append_word(command, value);
}

/* Returns the file and the filters as they would be typed, without the option named `left_out`. */
static char *describe_selection(struct report *report, const char *left_out)
{
    struct options *options = report->options;
    AUTO_FREE char *pid = options->filter.pid ? text_format("%d", options->filter.pid) : NULL;
    AUTO_FREE char *rank = options->filter.has_rank ? text_format("%d", options->filter.rank) : NULL;
    const char *const filters[][2] = {
        {"--pid", pid},
        {"--rank", rank},
        {"--host", options->filter.host},
        {"--heap", options->filter.heap},
        {"--module", options->filter.module},
        {"--under", options->filter.under},
        {"--from", options->from},
        {"--to", options->to},
    };
    char *text = shell_quote_path(report->recording->path);

    for (size_t index = 0; index < ARRAY_LENGTH(filters); index++)
        if (filters[index][1] && strcmp(filters[index][0], left_out) != 0)
            append_option(&text, filters[index][0], filters[index][1]);
    VECTOR_EACH (path, &options->wrapper_files)
        append_option(&text, "--wrappers", *path);
    return text;
}

void prose_print_heading(struct report *report, const char *format, ...)
{
    AUTO_FREE char *title = TEXT_FORMAT_ARGUMENTS(format);
    AUTO_FREE char *selection = describe_selection(report, "");
    size_t count = report->warnings.count;
    size_t shown = options_row_limit(report->options, 0) == SIZE_MAX || count < MAX_WARNINGS ? count : MAX_WARNINGS;

    prose_print(report, STYLE_STRONG, "%s: %s", title, selection);
    if (!report->recording->complete)
        prose_print(report, STYLE_WARNING, "This recording is incomplete: some records were lost.");
    for (size_t index = 0; index < shown; index++)
        prose_print(report, STYLE_WARNING, "Warning: %s", report->warnings.items[index]);
    prose_print_omission(report, count - shown, "warning");
}

/* Without these options, the suggested report would show the leaks that the user has accepted. */
static void append_suppressions(char **command, const struct options *options)
{
    VECTOR_EACH (path, &options->suppression_files)
        append_option(command, "--suppressions", *path);
    if (options->no_built_in_suppressions)
        shell_append_word(command, "--no-built-in-suppressions");
}

void prose_suggest(struct report *report, const char *purpose, const char *command, const char *options,
                   const char *value)
{
    /* Leave out a filter that the suggestion sets itself, and --heap for rss, which is about whole processes. */
    AUTO_FREE char *arguments = describe_selection(report, strcmp(command, "rss") == 0 ? "--heap" : options);

    if (strcmp(command, "leaks") == 0)
        append_suppressions(&arguments, report->options);
    if (*options)
        text_append(&arguments, " ", "%s", options);
    if (value)
        shell_append_word(&arguments, value);
    AUTO_FREE char *line = text_format("%s: memtrack %s %s", purpose, command, arguments);
    /* A command is never wrapped, so that it can be copied. */
    if (!report->terminal.columns || text_width(line) <= report->terminal.columns) {
        prose_print(report, STYLE_PLAIN, "%s", line);
        return;
    }
    prose_print(report, STYLE_PLAIN, "%s:", purpose);
    terminal_print_line(stdout, "  memtrack %s %s", command, arguments);
}

void prose_print_detailed_omission(const struct report *report, uint64_t count, const char *noun, const char *detail,
                                   const char *option)
{
    if (count)
        prose_print(report, STYLE_FAINT, "Not shown: %s more %s%s%s; --top 0%s%s shows %s.", count_format(count).text,
                    noun, plural(count), detail, option ? " or " : "", option ? option : "",
                    count == 1 ? "it" : "them");
}

void prose_print_omission(const struct report *report, uint64_t count, const char *noun)
{
    prose_print_detailed_omission(report, count, noun, "", NULL);
}
