/* A file that appears whole or not at all. It is written under a temporary name in the same folder and then renamed.
 * The temporary file is removed even if a signal ends the program, so only one may be open at a time. A pipe, a device
 * and "-" are written directly. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Start with the first two fields, and zeros. */
struct atomic_file {
    const char *path;
    bool replaces;
    FILE *stream;
    char *target;    /* the path, or where it leads if it is a link */
    char *temporary; /* NULL if it is written directly */
};

/* Refuses to overwrite the recording `source`, or one of the files that SQLite keeps beside it. */
bool atomic_file_open(struct atomic_file *output, const char *source, struct error *error);
bool atomic_file_commit(struct atomic_file *output, struct error *error);
/* Removes the temporary file, unless it was committed. */
void atomic_file_deinit(struct atomic_file *output);
