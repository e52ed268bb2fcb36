/* The loader's search for a library, in the order of ld.so(8). */
#pragma once

#include "doctor/environment.h"

/* A module, and the chain of those that caused it to be loaded, which ends with the program. */
struct requester {
    const struct object *object; /* NULL if its file could not be read */
    char *path;                  /* as it was opened, which is what $ORIGIN goes by */
    const struct requester *parent;
};

/* Start with the first two fields set, and the rest zero. */
struct search {
    struct elf_cache *elf_cache;
    const struct environment *environment;

    const struct object *object;
    char *path;    /* of the object, or of the unusable file at which the search ended */
    char *places;  /* where it looked, in words */
    char *remarks; /* why files of that name would not do, or NULL */
};

/* `requester` may be NULL. */
bool search_library(struct search *search, const struct requester *requester, const char *name);
void search_deinit(struct search *search);
