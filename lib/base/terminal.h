/* Showing untrusted text. Symbols, paths and command lines come from the traced program and may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Copies `text`, writing as \xNN each byte of invalid UTF-8, of a control character (newlines too), and of a character
 * that reorders the text around it. The caller frees the copy. */
char *text_printable(const char *text);
/* The same, but only invalid UTF-8 is rewritten: for formats that escape control characters themselves. */
char *text_valid_utf8(const char *text);

/* These two take printable text, and count terminal columns. */
size_t text_width(const char *text);
/* Copies `text`, with "..." in place of its middle if it is wider than `width`. */
char *text_elide(const char *text, size_t width);

/* Prints the formatted text as one printable line, and a newline. */
void terminal_print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* What the stream is connected to. A size is 0 where nothing limits it. */
struct terminal {
    size_t columns;
    size_t lines;
    bool colour;
};

/* Honours COLUMNS, NO_COLOR and TERM=dumb. */
struct terminal terminal_describe(FILE *stream);
