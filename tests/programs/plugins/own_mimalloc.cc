/* Serves its own new and delete from mimalloc, which the host does not use. */
#include <mimalloc.h>

#include "../scenario.h"

NOINLINE void *operator new(size_t size)
{
    return keep(mi_new(size));
}

NOINLINE void operator delete(void *block) noexcept
{
    mi_free(block);
}

NOINLINE void operator delete(void *block, size_t size) noexcept
{
    mi_free_size(block, size);
}

void plugin_run(void)
{
    long *probe = new long;

    printf("from mimalloc: %d\n", mi_is_in_heap_region(probe));
    delete probe;
    REPEAT(LEAKS) keep(new double);                               /* @leak */
    REPEAT(LEAKS) delete (long *)keep(new long);                  /* @churn */
    REPEAT(LEAKS) mi_free(mi_realloc(keep(mi_zalloc(10)), 5000)); /* @direct */
    keep(mi_strdup("seven!"));                                    /* @string */
    LEAK(LEAKS, 40);                                              /* @libc */
}
