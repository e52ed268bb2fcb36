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

/* CI is meant to install all that the tests need, so there a missing package is a failure. */
static inline void skip_for_missing(const char *package)
{
    const char *ci = getenv("CI");

    if (ci && strcmp(ci, "true") == 0)
        fail_msg("with CI=true this test may not skip: apt-get install %s", package);
    print_message("%s is missing: apt-get install %s\n", package, package);
    skip();
}

/* Frees `text`. */
#define assert_made_text(text, expected)       \
    do {                                       \
        AUTO_FREE char *made = (text);         \
        assert_string_equal(made, (expected)); \
    } while (0)
