#include "tracer/hooks/failures.h"

#include "tracer/hooks/event.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/record/heaps.h"

#ifndef MAP_32BIT
#define MAP_32BIT 0
#endif

static void send_failure(const struct call *call, size_t size, enum wire_failure kind)
{
    struct call failed = *call;

    thread_locals.requested_size = 0;
    if (session.pauses)
        return;
    failed.detail = kind;
    record_event(&failed, WIRE_FAILURE, (uint64_t[]){size}, 1, true);
}

/* Some functions return NULL in the ordinary course of things: for a bad alignment, or because a block cannot grow
 * where it is. Only errno tells those from a lack of memory, and a pool does not set it. */
static bool is_for_lack_of_memory(const struct call *call)
{
    uint8_t variant = call->detail % (1 << WIRE_FORM_SHIFT);

    if (call->error_number)
        return call->error_number == ENOMEM;
    return !variant || variant == WIRE_BY_CALLOC || heaps_is_pool(call->heap) || errno == ENOMEM;
}

void failures_note_allocation(const struct call *call, size_t size)
{
    if (size && size != WIRE_SIZE_OF_BACKING && is_for_lack_of_memory(call))
        send_failure(call, size, WIRE_FAILED_REQUEST);
}

/* An allocator tries other ways when a mapping fails, so only the result of the outer call is reported. */
static bool is_inside_allocator(const struct call *call)
{
    if (call->backed_heap)
        return !heaps_is_pool((uint8_t)(call->backed_heap - 1));
    return range_contains(allocator_code_library, call->caller);
}

/* A fixed address, a low address or huge pages can be refused however much memory there is, so those are left out. */
void failures_note_mapping(const struct call *call, size_t size, int protection, int flags)
{
    bool is_reservation = protection == PROT_NONE || (flags & MAP_NORESERVE);

    if (errno != ENOMEM || is_inside_allocator(call) ||
        (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_HUGETLB | MAP_32BIT)))
        return;
    send_failure(call, size, is_reservation ? WIRE_FAILED_RESERVATION : WIRE_FAILED_REQUEST);
}

/* A mapping that may not move fails to grow whenever it has a neighbour. */
void failures_note_remapping(const struct call *call, size_t size, int flags)
{
    if (errno == ENOMEM && flags == MREMAP_MAYMOVE && !is_inside_allocator(call))
        send_failure(call, size, WIRE_FAILED_REQUEST);
}

/* The C++ unwinder is still looking for a handler, so the hook's frame and its callers' are intact. The failure is sent
 * as a nested one, since the function may yet catch the exception and return NULL, as the nothrow forms of new do. */
void failures_note_exception(void)
{
    const uintptr_t *frame = thread_locals.allocator_frame;
    uint8_t heap = thread_locals.allocator_heap;

    if (!frame || !thread_locals.requested_size || !session_is_running())
        return;
    struct call call = {.caller = frame[1], .frame = frame, .heap = heap, .backed_heap = heap + 1};
    send_failure(&call, thread_locals.requested_size, WIRE_FAILED_REQUEST);
}
