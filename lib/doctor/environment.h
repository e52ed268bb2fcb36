/* What steers the loader of one process, apart from the modules' own files. */
#pragma once

#include "base/bytes.h"
#include "doctor/elf_cache.h"
#include "doctor/subfolders.h"

/* The values of the tunable glibc.rtld.execstack. */
enum stack_policy { STACK_NEVER_EXECUTABLE, STACK_AS_REQUESTED, STACK_ALWAYS_EXECUTABLE };

struct environment {
    int32_t pid;   /* paths are looked up under this process's root folder; 0 for ours */
    bool is_known; /* otherwise the variables count as unset */
    char *folder;  /* the current folder; this and the next two may be NULL */
    char *library_path;
    char *preload;       /* LD_PRELOAD and /etc/ld.so.preload */
    uint64_t namespaces; /* this and the next three come from GLIBC_TUNABLES */
    uint64_t optional_static_tls;
    enum stack_policy stack_policy;
    struct feature_mask feature_mask;
    struct buffer cache; /* /etc/ld.so.cache */
    size_t cache_entries;

    /* Set by one of the environment_use functions, which has to come before any search. */
    char *loader_path;
    struct loader_traits traits;
    struct subfolders subfolders;
};

enum { DEFAULT_NAMESPACES = 4, DEFAULT_OPTIONAL_STATIC_TLS = 512 };

/* Reads the environment of a live process, or ours if `pid` is 0. */
void environment_init(struct environment *environment, int32_t pid);
/* Reads only the cache. This is for a recorded process, whose variables are not known. */
void environment_init_defaults(struct environment *environment, int32_t pid);
void environment_deinit(struct environment *environment);

void environment_use_loader(struct environment *environment, const struct object *loader, const char *path);
/* Uses the loader that `program` names. If that is NULL or names none, it uses the one that memtrack runs on. */
void environment_use_loader_of(struct environment *environment, struct elf_cache *elf_cache,
                               const struct object *program);

/* Returns the path in one entry of ld.so.cache, or NULL unless that entry is for this name and subfolder. */
const char *environment_cached_path(const struct environment *environment, size_t index, const char *name,
                                    const struct subfolder *subfolder);
