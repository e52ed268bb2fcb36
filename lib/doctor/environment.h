/* What steers the loader of one process, apart from the modules' own files. */
#pragma once

#include "base/bytes.h"
#include "doctor/elf_cache.h"
#include "doctor/subfolders.h"

/* The values of the tunable glibc.rtld.execstack. */
enum stack_policy { STACK_NEVER_EXECUTABLE, STACK_AS_REQUESTED, STACK_ALWAYS_EXECUTABLE };

struct environment {
    int32_t pid;   /* whose root folder paths are in; 0 for ours */
    bool is_known; /* otherwise the variables count as unset */
    char *folder;  /* the current one; may be NULL, like the next two */
    char *library_path;
    char *preload;       /* with /etc/ld.so.preload */
    uint64_t namespaces; /* the tunables */
    uint64_t optional_static_tls;
    enum stack_policy stack_policy;
    struct feature_mask feature_mask;
    struct buffer cache; /* /etc/ld.so.cache */

    /* Set by one of the environment_use functions, which has to come before any search. */
    char *loader_path;
    struct loader_traits traits;
    struct subfolders subfolders;
};

enum { DEFAULT_NAMESPACES = 4, DEFAULT_OPTIONAL_STATIC_TLS = 512 };

/* That of a live process, or ours if `pid` is 0. */
void environment_init(struct environment *environment, int32_t pid);
/* For a process that ran on this machine, of which no more is known. */
void environment_init_unknown(struct environment *environment);
void environment_deinit(struct environment *environment);

void environment_use_loader(struct environment *environment, const struct object *loader, const char *path);
/* Uses the loader that `program` names. If that is NULL or names none, it uses the one that memtrack runs on. */
void environment_use_loader_of(struct environment *environment, struct elf_cache *elf_cache,
                               const struct object *program);

/* The paths that the cache has for a name in one kind of subfolder, in turn. Start `*position` at 0. Returns NULL after
 * the last. */
const char *environment_next_cached(const struct environment *environment, const char *name,
                                    const struct subfolder *subfolder, size_t *position);
