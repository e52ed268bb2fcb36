#include "tracer/x86_64/readable.h"

enum { PAGE = 4096, NEARBY = 64 * PAGE, FARTHEST = 16384 * PAGE, INVALID_REQUEST = -1 };

/* The kernel reads the signal set before it looks at the request, so the error says whether it could. */
bool readable_probe(uintptr_t address)
{
    KEEP_ERRNO;

    return address >= PAGE && syscall(SYS_rt_sigprocmask, INVALID_REQUEST, address, NULL, sizeof(uint64_t)) != 0 &&
           errno != EFAULT;
}

COLD bool readable_extend(struct readable *readable, uintptr_t end)
{
    if (end > readable->end && end - readable->end > FARTHEST)
        return false;
    while (readable->end < end && readable_probe(readable->end))
        readable->end += PAGE;
    return readable->end >= end;
}

COLD void readable_enter(struct readable *readable, uintptr_t sp)
{
    struct readable known = *readable;

    readable->start = sp & ~(uintptr_t)(PAGE - 1);
    readable->end = readable->start + PAGE;
    /* The same stack, grown deeper. */
    if (known.start - readable->start <= NEARBY && readable_extend(readable, known.start) && known.end > readable->end)
        readable->end = known.end;
}
