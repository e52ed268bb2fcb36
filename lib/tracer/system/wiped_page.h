/* What a forked child must not inherit: it has only the forking thread, and no session yet.
 *
 * The kernel gives a child zeros in place of this page, so that also holds after _Fork or a raw clone, which run no
 * handlers. */
#pragma once

#include <stdatomic.h>

#include "tracer/system/system.h"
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
    _Atomic uint32_t patch_askers;    /* for modules.c */
    _Atomic int32_t calls_under_way;  /* for filters.h */
    _Atomic bool may_lock_new_memory; /* after mlockall(MCL_FUTURE), which no child inherits */
};

/* Until wiped_page_create, this points to ordinary memory. */
extern HIDDEN struct wiped_page *wiped_page;

/* The first call makes it, with GENERATION_OFF, and no other thread may be in the tracer then. */
bool wiped_page_create(void);
/* For a child whose kernel has not done it: Linux before 4.14, or an emulator. */
void wiped_page_wipe(void);
