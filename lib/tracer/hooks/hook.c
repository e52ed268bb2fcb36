#include "tracer/hooks/hook.h"

#include "tracer/hooks/loader_watch.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/thread_parking.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/record/heaps.h"

/* Notes that the call is nested in the hook whose frame is `outer`. Returns whether it is to be recorded. */
static bool nest(struct call *call, const uintptr_t *outer)
{
    uint8_t outer_heap = thread_locals.allocator_heap;

    call->outer_frame = outer;
    call->outer_heap = outer_heap;
    if (outer_heap < WIRE_FIRST_NAMED_HEAP && !allocator_code_contains(call->caller))
        return true;
    /* What a sampled pool passes on is the program's own block. Its stack begins where the pool was called. */
    if (heaps_is_sampled(outer_heap)) {
        call->caller = outer[1];
        call->frame = outer;
        return true;
    }
    call->backed_heap = outer_heap + 1;
    /* Record a pool's call to another heap, as the pool's backing. Of malloc's calls, record only the mappings: if
     * malloc uses a pool, the outer malloc is already recorded. */
    return outer_heap == WIRE_HEAP_MALLOC ? call->heap == WIRE_HEAP_MMAP
                                          : outer_heap != WIRE_HEAP_MMAP && call->heap != outer_heap;
}

bool hook_begin_slowly(struct call *call, const void *freed)
{
    const uintptr_t *outer = thread_locals.allocator_frame;

    if (session_generation() == GENERATION_OFF || !forks_ensure_session())
        return false;
    sampler_meet_thread();
    if (outer && thread_frame_is_stale(outer, call)) {
        outer = NULL;
        parking_forget_moves();
    }
    /* Inside an allocator, the loader allocates only for TLS, and waiting for its lock there could deadlock. */
    if (range_contains(module_list_loader, call->caller) && (freed || !outer))
        loader_watch_notice(call, freed);
    if (thread_locals.suppressed)
        return false;
    if (outer && !nest(call, outer))
        return false;
    /* Getting a ring takes the lock, so it is done before the allocator can map memory. */
    if (!outer && thread_locals.known_generation != session_generation()) {
        struct thread *thread = thread_acquire_slowly(call);

        if (thread)
            thread_release(thread);
    }
    thread_locals.allocator_frame = call->frame;
    thread_locals.allocator_heap = call->heap;
    return true;
}
