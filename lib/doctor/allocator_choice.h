/* Finds the library that --allocator names. */
#pragma once

#include "base/error.h"

/* `choice` is a name from data/doctor.txt, a path, or a library's file name. The search is the one that the loader of
 * `program` would make; `program` may be NULL. The result is absolute and fit for LD_PRELOAD; the caller frees it. */
char *allocator_choice_find(const char *choice, const char *program, struct error *error);
