#include "tracer/hooks/public_api.h"

#include <string.h>

#include "tracer/hooks/hook_body.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/record/heaps.h"
#include "tracer/transport/transport.h"

enum { REFUSED_HEAP = UINT8_MAX + 1 /* marks a heap that got no number; it becomes 0 as a uint8_t */ };

static void check_name(const char *name, size_t limit)
{
    struct wire_problem problem = {.kind = WIRE_PROBLEM_LONG_NAME};

    if (strnlen(name, limit + 1) > limit)
        record_note(WIRE_PROBLEM, &problem, sizeof problem, name, limit);
}

void public_api_mark(const char *name)
{
    KEEP_ERRNO;

    if (!name || !*name || !forks_ensure_session())
        return;
    check_name(name, WIRE_MAX_MARK);
    record_note(WIRE_MARK, NULL, 0, name, strnlen(name, WIRE_MAX_MARK));
    transport_notify();
}

static uint8_t number_of(struct memtrack_heap *heap)
{
    unsigned number = heap ? __atomic_load_n(&heap->number, __ATOMIC_RELAXED) : 0;

    if (UNLIKELY(!number) && heap && heap->name) {
        check_name(heap->name, WIRE_HEAP_NAME_SIZE - 1);
        number = heaps_find(heap->name, WIRE_KIND_DECLARED);
        number = number ? number : REFUSED_HEAP;
        __atomic_store_n(&heap->number, number, __ATOMIC_RELAXED);
    }
    return (uint8_t)number;
}

static void resume(void)
{
    uint32_t pauses = session.pauses;

    while (pauses && !atomic_compare_exchange_weak(&session.pauses, &pauses, pauses - 1))
        ;
}

void public_api_serve(enum memtrack_request_ request, struct memtrack_heap *heap, const void *address, size_t size)
{
    static uint32_t pause_told; /* the last generation that was told of a pause */

    if (!forks_ensure_session())
        return;
    struct call call = CALL_HERE(number_of(heap));
    if (request == MEMTRACK_ALLOCATED_ && call.heap) {
        sampler_meet_thread();
        if (!sampler_skips(&call, size))
            hook_record_allocation(&call, (void *)address, size);
    } else if (request == MEMTRACK_FREED_ && call.heap && address) {
        hook_freeing(&call, address);
    } else if (request == MEMTRACK_RESERVED_ && call.heap) {
        record_event(&call, WIRE_RESERVED, (uint64_t[]){size}, 1, false);
    } else if (request == MEMTRACK_MARK_) {
        public_api_mark(address);
    } else if (request == MEMTRACK_RESUME_) {
        resume();
    } else if (request == MEMTRACK_PAUSE_) {
        uint32_t earlier_pauses = session.pauses++;

        if (!earlier_pauses && pause_told != session_generation()) {
            pause_told = session_generation();
            record_number(WIRE_PAUSE, 0);
        }
    }
    __asm__ volatile("" : : : "memory"); /* prevents a tail call: the stack is walked from this frame */
}
