#include "tracer/hooks/event.h"

#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/thread_pool.h"

struct thread *thread_acquire_slowly(const struct call *call)
{
    KEEP_ERRNO;

    return !thread_locals.suppressed && forks_ensure_session() ? thread_pool_claim(call) : NULL;
}
