#include "tracer/hook.h"

#include "tracer/allocator_code.h"
#include "tracer/next.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

bool hook_begin_slowly(struct call *call, const void *freed)
{
    const uintptr_t *outer = thread_locals.allocator_frame;

    if (session_generation() == GENERATION_OFF && next.resolved)
        return false;
    next_resolve();
    if (!session_ensure())
        return false;
    if (range_contains(modules_loader, call->caller))
        modules_notice(call, freed);
    if (thread_locals.suppressed)
        return false;
    if (outer && !thread_frame_is_stale(outer, call)) {
        if (allocator_code_contains(call->caller))
            return false;
        call->outer_frame = outer;
    }
    thread_locals.allocator_frame = call->frame;
    return true;
}

void *hook_allocated(const struct call *call, void *block, size_t size)
{
    hook_end(call);
    if (LIKELY(block))
        record_event(call, WIRE_ALLOCATE, (uint64_t[]){(uintptr_t)block, size}, 2, true);
    return block;
}

void hook_releasing(const struct call *call, const void *block)
{
    record_event(call, WIRE_RELEASE, (uint64_t[]){(uintptr_t)block}, 1, false);
}

void *hook_reallocated(const struct call *call, const void *old_block, void *block, size_t size)
{
    /* With a size of 0, NULL is no failure: the block was freed. */
    if (old_block)
        record_event(call, block || !size ? WIRE_RELEASED : WIRE_KEPT, (uint64_t[]){(uintptr_t)old_block}, 1, false);
    return hook_allocated(call, block, size);
}

void *hook_mapped(const struct call *call, void *address, size_t size)
{
    hook_end(call);
    if (address != MAP_FAILED)
        record_event(call, WIRE_MAP, (uint64_t[]){(uintptr_t)address, size}, 2, true);
    return address;
}

int hook_unmapped(const struct call *call, int result, const void *address, size_t size)
{
    hook_end(call);
    if (result == 0)
        record_event(call, WIRE_UNMAPPED, (uint64_t[]){(uintptr_t)address, size}, 2, false);
    return result;
}

void *hook_remapped(const struct call *call, const void *old_address, size_t old_size, void *address, size_t size,
                    int flags)
{
    if (address != MAP_FAILED && !(flags & MREMAP_DONTUNMAP))
        hook_unmapped(call, 0, old_address, old_size);
    return hook_mapped(call, address, size);
}
