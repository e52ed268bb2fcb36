/* The calls with which an allocator frees many blocks at once: mimalloc's mi_heap_destroy and mi_subproc_destroy, and
 * the controls that reset or destroy an arena of jemalloc.
 *
 * `helpers` are the allocator's functions that a rule names after `with`. One that the module lacks is 0. */
#pragma once

#include <stddef.h>

#include "tracer/call.h"

/* Call these before the real function, since another thread may get the memory as soon as it is free. */
void bulk_free_mimalloc_heap(const struct call *call, const uintptr_t *helpers, void *heap);
void bulk_free_mimalloc_subprocess(const struct call *call, const uintptr_t *helpers, void *subprocess);

/* What a call of mallctl or mallctlbymib means for the blocks. */
struct arena_control {
    enum { CONTROL_OTHER, CONTROL_DISCARD, CONTROL_BIND_THREAD, CONTROL_UNREADABLE } kind;
    uint64_t arena; /* jemalloc's index */
};

/* `new_value` is what the control is being set to, or NULL. */
struct arena_control bulk_free_read_name(const char *name, const void *new_value, size_t new_size);
struct arena_control bulk_free_read_mib(const uintptr_t *helpers, const size_t *mib, size_t length,
                                        const void *new_value, size_t new_size);

/* Call the first before the real function, and the second after it. */
void bulk_free_begin_control(const struct call *call, struct arena_control control);
void bulk_free_end_control(const struct call *call, struct arena_control control, bool succeeded);
