/* Serves its own new and delete from a pool that memtrack knows nothing of. */
#include "../bump_pool.h"

static size_t served;

NOINLINE void *operator new(size_t size)
{
    served++;
    return bump(size);
}

NOINLINE void operator delete(void *block) noexcept
{
    served += keep(block) != nullptr;
}

NOINLINE void operator delete(void *block, size_t size) noexcept
{
    served += keep(block) != nullptr && size;
}

void plugin_run(void)
{
    REPEAT(LEAKS) keep(new double);              /* @leak */
    REPEAT(LEAKS) delete (long *)keep(new long); /* @churn */
    printf("served %zu\n", served);
}
