/* What steers the loader of one process, apart from the modules' own files. */
#pragma once

#include "base/bytes.h"

struct environment {
    int32_t pid;   /* whose root folder paths are in; 0 for ours */
    bool is_known; /* otherwise the variables count as unset */
    char *folder;  /* the current one; may be NULL, like the next two */
    char *library_path;
    char *preload;       /* with /etc/ld.so.preload */
    uint64_t namespaces; /* the tunables */
    uint64_t optional_static_tls;
    struct buffer cache; /* /etc/ld.so.cache */
};

enum { DEFAULT_NAMESPACES = 4, DEFAULT_OPTIONAL_STATIC_TLS = 512 };

/* That of a live process, or ours if `pid` is 0. */
void environment_init(struct environment *environment, int32_t pid);
/* For a process that ran on this machine, of which no more is known. */
void environment_init_unknown(struct environment *environment);
void environment_deinit(struct environment *environment);

/* The paths that the cache has for a name, in turn. Start `*position` at 0. Returns NULL after the last. */
const char *environment_next_cached(const struct environment *environment, const char *name, size_t *position);
