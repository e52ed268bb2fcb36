/* What is compared: an allocator, with settings in its environment. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct variant {
    char *allocator;
    char *library;           /* NULL for glibc */
    VECTOR(char *) settings; /* NAME=VALUE */
};

struct variants {
    struct variant *items;
    size_t count;
    size_t capacity;
};

/* `text` is an allocator, settings, or both, with spaces between: "jemalloc MALLOC_CONF=narenas:1". */
bool variants_add(struct variants *variants, const char *text, struct error *error);
/* Each installed allocator, plain and tuned. Appends the names of the others to `*missing`. */
void variants_add_built_in(struct variants *variants, char **missing);
void variants_deinit(struct variants *variants);

/* The caller frees these. The first is empty if there are none; the second is what goes before a shell command. */
char *variant_describe_settings(const struct variant *variant);
char *variant_shell_prefix(const struct variant *variant);

/* For a child: replaces the allocator and the settings that this process was given. */
void variant_enter(const struct variant *variant);
