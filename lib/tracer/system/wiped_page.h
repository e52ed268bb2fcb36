/* The state that a forked child must not inherit, since the child has only the forking thread and no session yet.
 *
 * The kernel gives a child zeros in place of this page, even after _Fork or a raw clone, which run no handlers. */
#pragma once

#include <stdatomic.h>

#include "tracer/system/compiler.h"
#include "wire/region.h"

/* The generations in which no session is running. Sessions are numbered from GENERATION_FIRST. */
enum {
    GENERATION_FORKED,
    GENERATION_UNSTARTED,
    GENERATION_OFF,
    GENERATION_FIRST,
};

struct wiped_page {
    _Atomic uint32_t generation; /* every hook reads this, so nothing that changes shares its cache line */
    _Alignas(WIRE_CACHE_LINE) _Atomic uint32_t lock;
    _Atomic uint32_t lock_users;     /* threads that hold the lock or wait for it, and so have their signals blocked */
    _Atomic int32_t forking_threads; /* this and the next belong to fork_gate.h */
    _Atomic int32_t threads_in_gate;
    _Atomic uint32_t patching_threads; /* threads that have found a new module and not yet patched it */
    _Atomic int32_t calls_under_way;   /* system calls that have passed installed_filters.h */
    _Atomic bool may_lock_new_memory;  /* after mlockall(MCL_FUTURE), which no child inherits */
};

/* This points to ordinary memory until system_create_wiped_page has run. */
extern HIDDEN struct wiped_page *wiped_page;
