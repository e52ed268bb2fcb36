/* Errors as one line for a person: the cause, then the remedy.
 *
 * A function that can fail takes a `struct error *` last, and returns false (or NULL) after filling it. */
#pragma once

#include "base/compiler.h"

enum { ERROR_MESSAGE_SIZE = 5120 };

struct error {
    char message[ERROR_MESSAGE_SIZE];
};

/* Both return false, so that `return error_set(...)` ends a failing function. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
