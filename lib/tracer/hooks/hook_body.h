/* What a hook records before and after its real function, once hook_begin has accepted the call. */
#pragma once

#include "tracer/hooks/event.h"
#include "tracer/python.h"
#include "tracer/record/sampler.h"

ALWAYS_INLINE void hook_end(const struct call *call)
{
    thread_locals.allocator_frame = call->outer_frame;
    thread_locals.allocator_heap = call->outer_heap;
}

uint64_t hook_start_clock(void);
/* Call this after the call's own record, since the time belongs to the record before it. */
void hook_record_time(const struct call *call, uint64_t ended);

/* Call just before the real function. A pool is not timed: most of its time would be the tracer's, in nested hooks. */
ALWAYS_INLINE void hook_time_sometimes(struct call *call)
{
    if (call->heap == WIRE_HEAP_MALLOC && UNLIKELY(!thread_locals.until_timed--))
        call->started = hook_start_clock();
}

ALWAYS_INLINE void hook_note_alignment(struct call *call, size_t alignment)
{
    call->detail |= alignment ? (uint8_t)__builtin_ctzl(alignment) : 0;
}

void hook_record_checked_free(const struct call *call, enum wire_type type, const void *block);

/* `type` is WIRE_FREE or WIRE_RELEASE. Returns whether the block is one that may have been recorded. */
ALWAYS_INLINE bool hook_record_free(struct call *call, enum wire_type type, const void *block)
{
    if (session.sample_bytes && !sampler_forget(call, block))
        return false;
    if (type == WIRE_FREE && python_is_collecting(call))
        call->detail |= WIRE_BY_COLLECTOR;
    if (UNLIKELY(session.checks | session.has_own_blocks))
        hook_record_checked_free(call, type, block);
    else
        record_event(call, type, (uint64_t[]){(uintptr_t)block, call->caller}, 2, false);
    return true;
}

/* Call this before the real free, and hook_freed after it. */
ALWAYS_INLINE void hook_freeing(struct call *call, const void *block)
{
    hook_record_free(call, WIRE_FREE, block);
    hook_time_sometimes(call);
}

ALWAYS_INLINE void hook_freed(const struct call *call)
{
    hook_end(call);
    if (UNLIKELY(call->started))
        hook_record_time(call, stamp_now());
}

/* Call this before the real realloc with its block, and before the real munmap or mremap with NULL. */
void hook_releasing(struct call *call, const void *block);

/* Unless recording is paused, records a block that sampler_skips did not leave out, or a failure. Returns `block`. */
void *hook_record_allocation(const struct call *call, void *block, size_t size);

/* These end the call and return its result. */
ALWAYS_INLINE void *hook_allocated(const struct call *call, void *block, size_t size)
{
    hook_end(call);
    return LIKELY(block) && sampler_skips(call, size) ? block : hook_record_allocation(call, block, size);
}

void *hook_reallocated(const struct call *call, const void *old_block, void *block, size_t size);
void *hook_mapped(struct call *call, void *address, size_t size, int protection, int flags, int descriptor);
int hook_unmapped(const struct call *call, int result, const void *address, size_t size);
void *hook_remapped(struct call *call, const void *old_address, size_t old_size, void *address, size_t size, int flags);

/* Returns SIZE_MAX on overflow, which is a size that no call can succeed with. */
static inline size_t hook_array_size(size_t count, size_t size)
{
    size_t total = 0;

    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}
