/* Sampled objects that CPython reuses without calling its allocator.
 *
 * The interpreter keeps a few dead floats, tuples, lists and dicts on free lists. A line that makes thousands of
 * temporaries leaves those lists full, and the next line to keep such objects gets its memory from them. That memory
 * would stay with the first line, which would seem to leak.
 *
 * So whenever a sampled object is really freed, which means that its free list is full, the recent samples are looked
 * over for dead ones. Each of those is then looked at on every allocation for a while. When it has come back to life,
 * it is recorded as freed and allocated again, with the stack of that allocation.
 *
 * The objects are only read. All of this relies on the GIL, so it stops for good if a second interpreter appears. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tracer/call.h"

/* For a new session. It may be wanted only where the allocator is plain pymalloc. */
void reused_objects_reset(bool is_wanted);
/* Another thread may be in any of these functions meanwhile. */
void reused_objects_stop(void);
/* `size` is what was asked for, and `is_object` is whether it was asked of the allocator for objects. */
void reused_objects_add(const void *block, size_t size, bool is_object);
/* Goes before a sampled block is freed or moved. Returns whether reused_objects_follow must now be called. */
bool reused_objects_remove(const void *block);
/* Goes before an allocation. Returns whether it must go before the next too. */
bool reused_objects_follow(struct call *call);
