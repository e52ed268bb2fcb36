/* The functions that the exported hooks stand in front of: the program's own allocator, and libc. */
#pragma once

#include <malloc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/system.h"

#define NEXT_ALLOCATOR_FUNCTIONS(X)                                                                                  \
    X(malloc)                                                                                                        \
    X(free)                                                                                                          \
    X(calloc) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) X(mmap) \
        X(munmap) X(mremap)

#define NEXT_PROCESS_FUNCTIONS(X) \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(_exit)

struct next_functions {
#define DECLARE(name) __typeof__(name) *name;
    NEXT_ALLOCATOR_FUNCTIONS(DECLARE)
    NEXT_PROCESS_FUNCTIONS(DECLARE)
#undef DECLARE
    bool resolved;
};

extern HIDDEN struct next_functions next;

/* While it runs, the malloc family fails: the dlsym of older glibcs calls calloc, and does without. */
void next_resolve(void);

/* Whether code at `address` belongs to libc, the tracer or an allocator that the hooks forward to. */
bool next_is_allocator_code(uintptr_t address);

/* Finds the allocators' modules, and tells the daemon about allocation functions that the program reaches without
 * passing a hook. Called once the modules are known. */
void next_report_bypasses(void);
