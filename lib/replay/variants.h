/* What `memtrack replay` compares. A variant is an allocator, with settings in its environment. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct variant {
    char *allocator;
    char *library;           /* NULL for glibc */
    VECTOR(char *) settings; /* NAME=VALUE */
};

struct variants {
    VECTOR(struct variant);
};

/* `text` is an allocator, settings, or both, with spaces between: "jemalloc MALLOC_CONF=narenas:1". */
bool variants_add(struct variants *variants, const char *text, struct error *error);
/* Adds each well-known allocator, plain and tuned. Appends the names of those that are not installed to `*missing`. */
void variants_add_built_in(struct variants *variants, char **missing);
void variants_deinit(struct variants *variants);

/* These return the settings with spaces between them, and the quoted assignments that select the variant when they
 * go before a shell command. The caller frees the text, which may be empty. */
char *variant_describe_settings(const struct variant *variant);
char *variant_shell_prefix(const struct variant *variant);

/* Prepares the environment of a child for its exec: the variant replaces any allocator and settings that it has. */
void variant_enter(const struct variant *variant);
