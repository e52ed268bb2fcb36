/* Writing a command that the reader can paste into a shell. */
#pragma once

#include "base/text.h"

/* Adds a space, unless `*command` is NULL, and the word, in quotes if it needs them. */
static inline void shell_append_word(char **command, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";

    if (*word && !word[strspn(word, plain)]) {
        text_append(command, " ", "%s", word);
        return;
    }
    text_append(command, " ", "'");
    for (; *word; word++)
        text_append(command, "", *word == '\'' ? "'\\'%c" : "%c", *word);
    text_append(command, "", "'");
}

/* A file as an operand, which must not look like an option. The caller frees it. */
static inline char *shell_quote_path(const char *path)
{
    AUTO_FREE char *operand = text_format("%s%s", path[0] == '-' ? "./" : "", path);
    char *quoted = NULL;

    shell_append_word(&quoted, operand);
    return quoted;
}
