/* cmocka, after the headers that it needs, and assertions of our own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                 \
    do {                                                            \
        if (!strstr((text), (part)))                                \
            fail_msg("'%s' does not contain '%s'", (text), (part)); \
    } while (0)

/* Frees `text`. */
#define assert_made_text(text, expected)       \
    do {                                       \
        AUTO_FREE char *made = (text);         \
        assert_string_equal(made, (expected)); \
    } while (0)
