/* mmap, mremap and munmap: whole, in part, and failing. */
#include "scenario.h"

/* A whole number of pages on every architecture. */
static const size_t unit = 65536;

#define MAP(address, size, flags) keep(mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0))

static void unmap_parts(void)
{
    char *whole = MAP(NULL, 2 * unit, 0);   /* @whole */
    char *trimmed = MAP(NULL, 8 * unit, 0); /* @trimmed */
    char *holed = MAP(NULL, 5 * unit, 0);   /* @holed */
    char *pieces = MAP(NULL, 3 * unit, 0);  /* @pieces */
    char *covered = MAP(NULL, 4 * unit, 0); /* @covered */

    MAP(covered + unit, unit, MAP_FIXED); /* @cover */
    munmap(whole, 2 * unit);
    munmap(trimmed, unit);
    munmap(trimmed + 6 * unit, 2 * unit);
    munmap(holed + 2 * unit, unit);
    munmap(pieces + unit, unit);
    munmap(pieces, 3 * unit);
}

static void remap(void)
{
    char *pages = MAP(NULL, 6 * unit, 0); /* @before-remap */

    pages = keep(mremap(pages, 6 * unit, 60 * unit, MREMAP_MAYMOVE)); /* @grown */
    keep(mremap(pages, 60 * unit, 7 * unit, 0));                      /* @shrunk */
}

static void fail(void)
{
    char *survivor = MAP(NULL, 9 * unit, 0); /* @survivor */

    CHECK(MAP(NULL, SIZE_MAX / 2, 0) == MAP_FAILED && errno == ENOMEM);
    CHECK(munmap(survivor + 1, unit) != 0 && errno == EINVAL);
    CHECK(mremap(survivor, unit, 2 * unit, 0) == MAP_FAILED && errno == ENOMEM);
}

int main(void)
{
    errno = EDOM;
    unmap_parts();
    remap();
    CHECK(errno == EDOM);
    fail();
    return 0;
}
