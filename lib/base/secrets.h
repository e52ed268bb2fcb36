/* Hides what looks like a secret in a command line, since recordings and their exports get shared.
 *
 * An argument may itself be a script, a URL or JSON, so the rules read the whole line as text and do not parse options.
 * Where they are unsure how far a value goes, they hide too much. docs/reference.md lists them. */
#pragma once

#include <stddef.h>

#define SECRET_MASK "***"

/* `arguments` is `size` bytes with a NUL between arguments, and a NUL after those. Returns them joined by spaces, with
 * SECRET_MASK for each secret; the caller frees that. A line that is joined already can be given as one argument. */
char *secrets_hide(const char *arguments, size_t size);
/* The same for a line of Python or C. Only literals and comments are hidden, since `token = next(tokens)` is code. */
char *secrets_hide_in_source(const char *code);
