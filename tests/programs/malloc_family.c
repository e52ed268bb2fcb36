/* One call of each function of the malloc family. Prints what each left in errno. */
#include <malloc.h>

#include "scenario.h"

static void *show(const char *call, void *block)
{
    printf("%s: %s, errno %d\n", call, block ? "block" : "null", errno);
    errno = EDOM;
    return keep(block);
}

#define SHOW(call) show(#call, keep(call))

static void succeed(void)
{
    void *aligned = NULL;

    SHOW(malloc(101));                              /* @malloc */
    SHOW(malloc(opaque(0)));                        /* @malloc-zero */
    SHOW(calloc(3, 34));                            /* @calloc */
    SHOW(reallocarray(NULL, 5, 21));                /* @reallocarray */
    SHOW(aligned_alloc(64, 128));                   /* @aligned_alloc */
    SHOW(memalign(256, 107));                       /* @memalign */
    SHOW(valloc(108));                              /* @valloc */
    SHOW(pvalloc(109));                             /* @pvalloc */
    SHOW(strdup("ten bytes"));                      /* @strdup */
    CHECK(posix_memalign(&aligned, 512, 106) == 0); /* @posix_memalign */
    CHECK((uintptr_t)SHOW(aligned) % 512 == 0);
}

static void reallocate(void)
{
    char *block = SHOW(realloc(NULL, 200)); /* @realloc-null */

    memset(block, 'x', 200);
    block = SHOW(realloc(block, 300000)); /* @realloc-grow */
    block = SHOW(realloc(block, 50));     /* @realloc-shrink */
    CHECK(block[49] == 'x');
    SHOW(realloc(block, opaque(0))); /* @realloc-zero */
}

static void fail(void)
{
    size_t too_much = opaque(SIZE_MAX / 2);
    void *survivor = SHOW(malloc(400)); /* @survivor */
    void *untouched = survivor;

    SHOW(malloc(too_much));
    SHOW(calloc(too_much, 4));
    SHOW(realloc(keep(survivor), too_much));
    SHOW(reallocarray(keep(survivor), too_much + 1, 2)); /* the product wraps to 0, which would be a free */
    SHOW(aligned_alloc(64, too_much));
    SHOW(memalign(64, too_much));
    SHOW(valloc(too_much));
    SHOW(pvalloc(too_much));
    CHECK(posix_memalign(&untouched, 3, 8) == EINVAL);
    CHECK(posix_memalign(&untouched, 64, too_much) == ENOMEM);
    CHECK(SHOW(untouched) == survivor);
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    errno = EDOM;
    succeed();
    reallocate();
    fail();
    free(SHOW(malloc(500))); /* @freed */
    free(keep(NULL));
    SHOW(NULL);
    return 0;
}
