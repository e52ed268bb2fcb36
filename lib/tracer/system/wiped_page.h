/* What a forked child must not inherit: it has only the forking thread, and no session yet.
 *
 * The kernel gives a child zeros in place of this page, so that also holds after _Fork or a raw clone, which run no
 * handlers. */
#pragma once

#include <stdatomic.h>

#include "tracer/system/compiler.h"
#include "wire/region.h"

/* Each session has a generation of its own, above these. */
enum {
    GENERATION_FORKED,
    GENERATION_UNSTARTED,
    GENERATION_OFF,
    GENERATION_FIRST,
};

struct wiped_page {
    _Atomic uint32_t generation; /* every hook reads this, so nothing that changes shares its cache line */
    _Alignas(WIRE_CACHE_LINE) _Atomic uint32_t lock;
    _Atomic uint32_t lock_users;
    /* These two are for fork_gate.h. */
    _Atomic int32_t forking_threads;
    _Atomic int32_t threads_in_gate;
    _Atomic uint32_t patching_threads; /* threads that have found a new module and not yet patched it */
    _Atomic int32_t calls_under_way;   /* for filters.h */
    _Atomic bool may_lock_new_memory;  /* after mlockall(MCL_FUTURE), which no child inherits */
};

/* This points to ordinary memory until system_create_wiped_page has run. */
extern HIDDEN struct wiped_page *wiped_page;
