#include "tracer/process/mapping_call.h"

#include "tracer/hooks/hook.h"

enum { ADDRESS, SIZE, NEW_SIZE, PROTECTION = NEW_SIZE, FLAGS, DESCRIPTOR };

long mapping_call_run(struct call *call, const struct watched_call *request)
{
    const long *arguments = request->arguments;
    const void *address = (const void *)arguments[ADDRESS];
    size_t size = (size_t)arguments[SIZE];
    /* A library that replaces mmap may go on to syscall(). The hook of mmap records that. */
    bool is_in_mapping = thread_locals.allocator_frame && thread_locals.allocator_heap == WIRE_HEAP_MMAP;

    call->heap = WIRE_HEAP_MMAP;
    if (is_in_mapping || !hook_begin(call, NULL))
        return watched_call_forward(request);
    if (request->number == SYS_mmap)
        return (long)hook_mapped(call, (void *)watched_call_forward(request), size, (int)arguments[PROTECTION],
                                 (int)arguments[FLAGS], (int)arguments[DESCRIPTOR]);
    hook_releasing(call, NULL);
    if (request->number == SYS_munmap)
        return hook_unmapped(call, (int)watched_call_forward(request), address, size);
    return (long)hook_remapped(call, address, size, (void *)watched_call_forward(request), (size_t)arguments[NEW_SIZE],
                               (int)arguments[FLAGS]);
}
