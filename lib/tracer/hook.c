#include "tracer/hook.h"

#include "tracer/allocator_code.h"
#include "tracer/next.h"
#include "tracer/python.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* Returns whether the call is to be recorded. */
static bool nest(struct call *call, const uintptr_t *outer)
{
    uint8_t outer_heap = thread_locals.allocator_heap;

    call->outer_frame = outer;
    call->outer_heap = outer_heap;
    if (outer_heap < WIRE_FIRST_NAMED_HEAP && !allocator_code_contains(call->caller))
        return true;
    call->taker = outer_heap + 1;
    /* What a pool takes from malloc is a block there, but malloc's own use of a pool is nobody's. */
    return outer_heap == WIRE_HEAP_MALLOC ? call->heap == WIRE_HEAP_MMAP
                                          : outer_heap != WIRE_HEAP_MMAP && call->heap != outer_heap;
}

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
    if (outer && !thread_frame_is_stale(outer, call) && !nest(call, outer))
        return false;
    thread_locals.allocator_frame = call->frame;
    thread_locals.allocator_heap = call->heap;
    return true;
}

void *hook_allocated(const struct call *call, void *block, size_t size)
{
    hook_end(call);
    if (LIKELY(block) && LIKELY(!session.pauses))
        record_event(call, WIRE_ALLOCATE, (uint64_t[]){(uintptr_t)block, size}, 2, true);
    return block;
}

void hook_releasing(const struct call *call, const void *block)
{
    if (!block)
        python_before_unmapping();
    record_event(call, WIRE_RELEASE, (uint64_t[]){(uintptr_t)block}, 1, false);
}

void *hook_reallocated(const struct call *call, const void *old_block, void *block, size_t size)
{
    /* With a size of 0, NULL is no failure: the block was freed. */
    if (old_block)
        record_event(call, block || !size ? WIRE_RELEASED : WIRE_KEPT, (uint64_t[]){(uintptr_t)old_block}, 1, false);
    return hook_allocated(call, block, size);
}

static void *end_mapping(struct call *call, void *address, size_t size, enum wire_mapping kind)
{
    hook_end(call);
    /* An allocator also maps in its constructor and its own threads. */
    if (!call->taker && range_contains(allocator_code_library, call->caller))
        call->taker = WIRE_HEAP_MALLOC + 1;
    bool is_backing = call->taker == WIRE_HEAP_MALLOC + 1;
    call->heap = kind;
    if (address != MAP_FAILED && (is_backing || !session.pauses))
        record_event(call, WIRE_MAP, (uint64_t[]){(uintptr_t)address, size}, 2, true);
    return address;
}

void *hook_mapped(struct call *call, void *address, size_t size, int flags)
{
    return end_mapping(call, address, size, flags & MAP_ANONYMOUS ? WIRE_MAPPING_ANONYMOUS : WIRE_MAPPING_OF_FILE);
}

int hook_unmapped(const struct call *call, int result, const void *address, size_t size)
{
    hook_end(call);
    if (result == 0)
        record_event(call, WIRE_UNMAPPED, (uint64_t[]){(uintptr_t)address, size}, 2, false);
    return result;
}

void *hook_remapped(struct call *call, const void *old_address, size_t old_size, void *address, size_t size, int flags)
{
    if (address != MAP_FAILED && !(flags & MREMAP_DONTUNMAP))
        hook_unmapped(call, 0, old_address, old_size);
    return end_mapping(call, address, size, flags & MREMAP_DONTUNMAP ? WIRE_MAPPING_ANONYMOUS : WIRE_MAPPING_MOVED);
}
