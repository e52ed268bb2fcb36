/* Allocates on the smallest stack that a thread can have, with a part of it used, and under a frame that takes the
 * unwinder's slowest path. */
#include <alloca.h>
#include <limits.h>

#include "stack_shapes.h"

enum { USED = 4096 };

static NOINLINE void irregular(void)
{
    _Alignas(64) char buffer[64];

    keep(buffer);
    keep(alloca(opaque(16)));
    allocate(1002);
    keep(buffer);
}

static void *cramped(void *unused)
{
    char used[USED];

    keep(used);
    REPEAT(ROUNDS)
    {
        allocate(1001);
        irregular();
    }
    keep(used);
    return unused;
}

int main(void)
{
    join_thread(start_thread(cramped, NULL, (size_t)PTHREAD_STACK_MIN));
    return 0;
}
