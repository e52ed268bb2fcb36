/* The sentences of a text report, as opposed to its tables: headings, remarks and suggested commands. */
#pragma once

#include "client/output/report.h"

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_WARNING };

/* Prints printable text as it is, with no newline. */
void prose_write(const struct terminal *terminal, enum style style, const char *printable);
/* Prints the result of text_wrap, with `indent` spaces after each newline in it and no newline at its end. */
void prose_write_wrapped(const struct terminal *terminal, enum style style, const char *wrapped, int indent);
/* Prints a paragraph, made printable and wrapped to the terminal. */
void prose_print(const struct report *report, enum style style, const char *format, ...) PRINTF_LIKE(3);

/* Prints the formatted title with the file and the filters, and then the recording's warnings. */
void prose_print_heading(struct report *report, const char *format, ...) PRINTF_LIKE(2);
/* Suggests a command to run next, on the same file with the same filters. `value` is NULL, or gets shell quotes. */
void prose_suggest(struct report *report, const char *purpose, const char *command, const char *options,
                   const char *value);

/* Prints "Not shown: COUNT more NOUNs" and how to see them. It prints nothing if `count` is 0. */
void prose_print_omission(const struct report *report, uint64_t count, const char *noun);
/* `detail` follows the noun. `option` is another option that shows the omitted rows, or NULL. */
void prose_print_detailed_omission(const struct report *report, uint64_t count, const char *noun, const char *detail,
                                   const char *option);
