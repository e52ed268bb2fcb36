/* The real functions, to which the exported hooks forward: those of the program's own allocator, and libc's. */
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
/* The same as `real`, except that under --check `real` leads to the debug allocator and this leads past it. */
extern HIDDEN struct real_functions real_unguarded;

/* Must run before anything else in the tracer. It calls nothing outside the tracer. */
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

/* Returns the debug allocator's replacement for the function at `entry`, or 0. */
uintptr_t real_guard_of(uintptr_t entry);
/* Makes the hooks that forward to a patched function go straight to its trampoline, so that they skip the patch. */
void real_redirect(uintptr_t entry, uintptr_t trampoline);
/* Tells allocator_code.h where libc, the tracer and the functions behind the hooks are. Called with the lock held. */
void real_note_modules(void);
