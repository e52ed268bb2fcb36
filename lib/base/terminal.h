/* Showing untrusted text. Symbols, paths and command lines come from the traced program and may hold any bytes. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

struct character {
    uint32_t code;
    size_t size; /* in bytes; 1 for an invalid byte */
    bool valid;
};

/* Reads the first character of UTF-8 text. */
struct character text_decode(const char *text);

/* Copies `text`, writing as \xNN each byte of invalid UTF-8, of a control character (newlines too), and of a character
 * that reorders the text around it. The caller frees the copy. */
char *text_printable(const char *text);
/* Like text_printable, but also rewrites the ASCII characters in `reserved`, which mean something in a file format. */
char *text_escape(const char *text, const char *reserved);
/* Like text_printable, but rewrites only invalid UTF-8: for formats that escape control characters themselves. */
char *text_valid_utf8(const char *text);

/* The next three take printable text, and count widths in terminal columns. The caller frees the copies. */
size_t text_width(const char *text);
/* Copies `text`, with "..." in place of its middle if it is wider than `width`. */
char *text_elide(const char *text, size_t width);
/* Copies `text`, with newlines in place of the spaces where a line would get wider than `width`. */
char *text_wrap(const char *text, size_t width, bool elides_long_words);

/* How many levels a sparkline has. A short one does not touch a sparkline on the line above. */
enum sparkline_height { SPARKLINE_SHORT = 7, SPARKLINE_FULL = 8 };

/* Returns the character that shows `value` on a scale from 0 to `highest`. */
const char *sparkline_bar(uint64_t value, uint64_t highest, enum sparkline_height height, bool has_unicode);

/* Prints the formatted text as one printable line, and a newline. */
void terminal_print_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2);

/* What the stream is connected to. A size is 0 where nothing limits it. */
struct terminal {
    size_t columns;
    size_t lines;
    bool colour;
};

/* Honours COLUMNS, NO_COLOR and TERM=dumb. */
struct terminal terminal_describe(FILE *stream);
