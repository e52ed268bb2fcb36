/* Text files of rules that people type: one rule a line, with any line ending, blanks and comments. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Defines `name` as the text of a file, which the assembler finds through the compiler's -I options. */
#define EMBED_TEXT(name, path)                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

/* Start with `rest`, and zeros. */
struct lines {
    const char *rest;
    size_t number; /* of the current line, from 1 */
    char *line;    /* with single spaces between its words, and no comment */
};

/* Moves to the next line that is not empty. */
bool lines_next(struct lines *lines);
void lines_deinit(struct lines *lines);

/* Moves past the line's first word if that is `keyword`, in any case, and more follows. */
bool line_take_keyword(const char **line, const char *keyword);

/* `contents` says in an error what the file is meant to hold. The caller frees the text. */
char *lines_read_file(const char *path, const char *contents, struct error *error);
