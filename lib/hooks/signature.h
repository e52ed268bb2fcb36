/* One line of a hook's description, such as `alloc memalign(alignment, size)`. docs/reference.md has the syntax. */
#pragma once

#include "base/error.h"
#include "wire/patch.h"

/* Returns the function's name, which the caller frees, or NULL. */
char *signature_parse(const char *line, struct wire_signature *signature, struct error *error);
