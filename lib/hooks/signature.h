/* One line of a hook's description, such as `alloc memalign(alignment, size)`. docs/reference.md has the syntax. */
#pragma once

#include "base/error.h"
#include "wire/patch.h"

static inline bool action_allocates(enum wire_action action)
{
    return action == WIRE_ACTION_ALLOCATE || action == WIRE_ACTION_REALLOCATE;
}

/* Returns the function's name, which the caller frees, or NULL. */
char *signature_parse(const char *line, struct wire_signature *signature, struct error *error);
