/* The functions that the exported hooks stand in front of: the program's own allocator, and libc. */
#pragma once

#include <malloc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "tracer/system/system.h"

#if !__GLIBC_PREREQ(2, 34)
int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags);
#endif

// clang-format off
#define REAL_ALLOCATOR_FUNCTIONS(X) \
    X(malloc) X(free) X(calloc) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) \
    X(pvalloc) X(malloc_usable_size) X(mmap) X(munmap) X(mremap)
#define REAL_PROCESS_FUNCTIONS(X) \
    X(execve) X(execveat) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(_exit) \
    REAL_PATCHED_PROCESS_FUNCTIONS(X)
#define REAL_PATCHED_PROCESS_FUNCTIONS(X) X(mlockall) X(prctl) X(syscall)
// clang-format on

struct real_functions {
#define DECLARE(name) __typeof__(name) *(name);
    REAL_ALLOCATOR_FUNCTIONS(DECLARE)
    REAL_PROCESS_FUNCTIONS(DECLARE)
#undef DECLARE
    bool resolved;
};

extern HIDDEN struct real_functions real;
/* The same, unless guard.h stands between. */
extern HIDDEN struct real_functions real_unguarded;

/* Comes before all else in the tracer. It calls nothing outside it. */
void real_resolve(void);
/* The definition that a call of `name` would reach without the tracer, or NULL. */
void *real_find(const char *name);

/* Whether the program's calls reach the exported hooks: they do not if the library was loaded by an attach. */
bool real_is_interposed(void);

/* Whether an exported hook forwards to the function at `entry`. */
bool real_includes(uintptr_t entry);
static inline bool real_is_guarded(void)
{
    return real.free != real_unguarded.free;
}

/* What stands in for the function at `entry` under --check, or 0. */
uintptr_t real_guard_of(uintptr_t entry);
/* Has the hooks that forward to a function which is now patched go straight to its trampoline. */
void real_redirect(uintptr_t entry, uintptr_t trampoline);
/* Tells allocator_code.h where libc, the tracer and the functions behind the hooks are. Called with the lock held. */
void real_note_modules(void);
