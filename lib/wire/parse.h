/* Parsing text without libc, which the tracer cannot use before libc has started. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/constants.h"

/* Returns the rest of `text`, or NULL if it does not begin with `prefix`. */
static inline const char *wire_skip_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

/* Reads digits in base 10 or in lower-case base 16, and moves `*text` past them. Stops before an overflow. */
static inline uint64_t wire_parse_digits(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";

    for (uint64_t number = 0;; ++*text) {
        uint64_t digit = 0;

        while (digit < base && digits[digit] != **text)
            digit++;
        if (digit == base || number > (UINT64_MAX - digit) / base)
            return number;
        number = number * base + digit;
    }
}

/* Returns `otherwise` unless the whole of `text` is a decimal number. */
static inline uint64_t wire_parse_decimal(const char *text, uint64_t otherwise)
{
    const char *end = text;
    uint64_t number = wire_parse_digits(&end, DECIMAL);

    return end == text || *end ? otherwise : number;
}
