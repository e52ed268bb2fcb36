#include "tracer/python/object_sample.h"

#include "tracer/hooks/hook.h"

/* A line that holds 10 MiB has 320 samples, and so a standard error of 6%. */
enum { USUAL_INTERVAL = 32 << 10 };

THREAD_LOCAL uint64_t object_sample_countdown;

uint64_t object_sample_interval(void)
{
    return session.sample_bytes ? session.sample_bytes : USUAL_INTERVAL;
}

bool object_sample_take(void)
{
    bool was_counting = object_sample_countdown;

    object_sample_countdown = sampler_draw_gap(object_sample_interval());
    return was_counting;
}

/* Clears `backed_heap`, since a block that Python allocates inside another heap's function does not back that heap. */
void *object_sample_record(struct call *call, void *block, size_t footprint)
{
    if (!block || !hook_begin(call, NULL))
        return block;
    hook_end(call);
    call->backed_heap = 0;
    if (!session.pauses && address_set_add(block))
        record_event(call, WIRE_ALLOCATE, (uint64_t[]){(uintptr_t)block, footprint}, 2, true);
    return block;
}

/* The record has no caller, so the daemon does not judge the free: the block may have been sampled before a fork. */
void object_sample_release(const struct call *call, enum wire_type type, const void *block)
{
    struct call described = *call;

    if (type == WIRE_FREE && python_is_collecting(call))
        described.detail |= WIRE_BY_COLLECTOR;
    address_set_remove(block);
    record_event(&described, type, (uint64_t[]){(uintptr_t)block, 0}, 2, false);
}

void object_sample_end_move(const struct call *call, const void *block, bool has_moved)
{
    if (!has_moved)
        address_set_add(block);
    record_event(call, has_moved ? WIRE_RELEASED : WIRE_KEPT, (uint64_t[]){(uintptr_t)block}, 1, false);
}
