/* The prose of a text report. All that is printed here is made printable, and wrapped to the terminal. */
#pragma once

#include "client/output/report.h"

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_WARNING };

/* Prints printable text as it is, with no newline. */
void page_write(const struct terminal *terminal, enum style style, const char *printable);
void page_print(const struct report *report, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* What the report shows, of which file and under which filters, and the warnings. */
void page_print_heading(struct report *report, const char *title);
/* A command to run next on the same file with the same filters. `value` may be NULL, and is quoted for a shell. */
void page_suggest(struct report *report, const char *purpose, const char *command, const char *options,
                  const char *value);

/* Says that `count` more of what `noun` names were left out, unless that is 0, and how to see them. */
void page_print_omission(const struct report *report, uint64_t count, const char *noun);
/* `detail` follows the noun. `option` is a second way to see them, or NULL. */
void page_print_detailed_omission(const struct report *report, uint64_t count, const char *noun, const char *detail,
                                  const char *option);

/* "pid 12: python3 train.py". The caller frees it. */
char *page_describe_process(const struct process *process);
