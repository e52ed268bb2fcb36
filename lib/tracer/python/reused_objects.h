/* Sampled objects that CPython reuses without calling its allocator.
 *
 * The interpreter keeps a few dead floats, tuples, lists and dicts on free lists. A line that makes thousands of
 * temporaries leaves those lists full, and the next line to keep such objects gets its memory from them. That memory
 * would stay with the first line, which would seem to leak.
 *
 * So whenever a sampled object is really freed, which means that its free list is full, the recent samples are looked
 * over for dead ones. Each of those is then followed: it is looked at on every allocation for a while. When it has come
 * back to life, it is recorded as freed and allocated again, with the stack of that allocation.
 *
 * From 3.13, an interpreter with a GIL can also call us whenever an object is made or dies. That gives the very line,
 * so there new samples are followed too, whether or not their free list overflows.
 *
 * The objects are only read. All of this relies on one thread running at a time, so it stops for good when a second
 * interpreter appears, or a second thread in a free-threaded build. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tracer/call.h"

/* Starts afresh for a new session. Following is not wanted where the allocator puts a header before each block. */
void reused_objects_reset(uint8_t heap, bool is_wanted);
/* Stops for good. Another thread may be in any of these functions meanwhile. */
void reused_objects_stop(void);

/* The next three return whether reused_objects_follow must be called before the next allocation. */

/* Notes a new sample. `size` is what was asked for, and `is_object` says that the allocator for objects was asked. */
bool reused_objects_add(const void *block, size_t size, size_t footprint, bool is_object);
/* Call this before a sampled block is freed or moved. */
bool reused_objects_remove(const void *block);
bool reused_objects_follow(struct call *call);
