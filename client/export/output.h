/* A file that appears whole or not at all. It is written under another name beside its place, which even a signal
 * that ends the program removes. A pipe, a device and "-" are written directly. There is one at a time. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Start with the first two fields, and zeros. */
struct output {
    const char *path;
    bool replaces;
    FILE *stream;
    char *target;    /* the path, or where it leads if it is a link */
    char *temporary; /* NULL if it is written directly */
};

/* Refuses to be the recording `source`, or one of the files that SQLite keeps beside it. */
bool output_open(struct output *output, const char *source, struct error *error);
bool output_commit(struct output *output, struct error *error);
/* Removes what was not committed. */
void output_deinit(struct output *output);
