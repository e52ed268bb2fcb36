/* Comparing and building strings. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether two strings are equal. Either may be NULL, which equals only NULL. */
static inline bool text_is_same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

/* Inside a printf-like function whose last named parameter is `format`: its formatted text, which the caller frees. */
#define TEXT_FORMAT_ARGUMENTS(format)                          \
    ({                                                         \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        char *formatted = text_format_list(format, arguments); \
        va_end(arguments);                                     \
        formatted;                                             \
    })

/* Appends to `*text`, which is NULL or allocated. The separator is left out if `*text` is still empty. */
static inline PRINTF_LIKE(3) void text_append(char **text, const char *separator, const char *format, ...)
{
    AUTO_FREE char *addition = TEXT_FORMAT_ARGUMENTS(format);
    size_t length = *text ? strlen(*text) : 0;
    *text = memory_resize(*text, length + strlen(separator) + strlen(addition) + 1, 1);
    stpcpy(stpcpy(*text + length, length ? separator : ""), addition);
}
