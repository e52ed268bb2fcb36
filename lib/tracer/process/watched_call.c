#include "tracer/process/watched_call.h"

#include "tracer/hooks/hook.h"
#include "tracer/process/inheritance.h"
#include "tracer/process/launch.h"
#include "tracer/process/memory_lock.h"
#include "tracer/process/process_exit.h"
#include "tracer/process/sandbox_entry.h"

static struct launch_target find_target(const struct libc_call *call)
{
    const long *arguments = call->arguments;

    if (call->number == WATCHED_FEXECVE)
        return (struct launch_target){.folder = (int)arguments[0], .path = ""};
    if (call->number == SYS_execveat)
        return (struct launch_target){.folder = (int)arguments[0], .path = (const char *)arguments[1]};
    return (struct launch_target){AT_FDCWD, (const char *)arguments[0], call->number == WATCHED_EXECVPE};
}

static bool is_wild(uintptr_t pointer)
{
    return pointer && !system_may_be_readable(pointer & ~(sizeof(uint64_t) - 1));
}

static long run_exec(const struct libc_call *call)
{
    struct libc_call changed = *call;
    long *place = &changed.arguments[call->number == SYS_execveat ? 3 : 2];

    if (is_wild((uintptr_t)find_target(call).path) || is_wild((uintptr_t)*place))
        return libc_call_forward(call);
    struct inheritance inheritance = inheritance_decide(find_target(call), (char *const *)*place);

    *place = (long)INHERITED_ENVIRONMENT(inheritance);
    launch_before_exec(find_target(call), inheritance.kind);
    long result = libc_call_forward(&changed);
    launch_after_failed_exec();
    return result;
}

long watched_call_run(const struct libc_call *call)
{
    switch (call->number) {
    case SYS_prctl:
        return sandbox_run_prctl(call);
    case SYS_seccomp:
        return sandbox_run_seccomp(call);
    case SYS_mlockall:
        return memory_lock_all(call);
    case SYS_exit_group:
        process_exit_begin((int)call->arguments[0]);
        return libc_call_forward(call);
    default:
        return run_exec(call);
    }
}

long watched_call_run_mapping(struct call *call, const struct libc_call *request)
{
    enum { ADDRESS, SIZE, NEW_SIZE, PROTECTION = NEW_SIZE, FLAGS, DESCRIPTOR };
    const long *arguments = request->arguments;
    const void *address = (const void *)arguments[ADDRESS];
    size_t size = (size_t)arguments[SIZE];
    /* A library that replaces mmap may go on to syscall(). The hook of mmap already records that mapping. */
    bool is_in_mapping = thread_locals.allocator_frame && thread_locals.allocator_heap == WIRE_HEAP_MMAP;

    call->heap = WIRE_HEAP_MMAP;
    if (is_in_mapping || !hook_begin(call, NULL))
        return libc_call_forward(request);
    if (request->number == SYS_mmap)
        return (long)hook_mapped(call, (void *)libc_call_forward(request), size, (int)arguments[PROTECTION],
                                 (int)arguments[FLAGS], (int)arguments[DESCRIPTOR]);
    hook_releasing(call, NULL);
    if (request->number == SYS_munmap)
        return hook_unmapped(call, (int)libc_call_forward(request), address, size);
    return (long)hook_remapped(call, address, size, (void *)libc_call_forward(request), (size_t)arguments[NEW_SIZE],
                               (int)arguments[FLAGS]);
}
