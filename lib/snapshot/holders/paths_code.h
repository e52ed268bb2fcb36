/* What the program's code objects tell about names. They are all read in one pass, when the first question is asked. */
#pragma once

#include "snapshot/holders/paths.h"

/* Whether some code has this very str as a name or a constant, so that it came from source text and not from data. */
bool path_is_in_code(struct paths *paths, uint64_t string);
/* Whether a script is still running. Once it has ended, the code of its top level is gone. */
bool path_has_script(struct paths *paths);
/* Returns the __qualname__ of a function that has the code, or 0. Only 3.10 needs it, whose code has no such name. */
uint64_t path_name_of_function(struct paths *paths, uint64_t code);
