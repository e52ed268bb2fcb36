/* many_stacks STACKS SIZES: each stack spells its number in binary with two functions, and allocates each size once. */
#include "scenario.h"

enum { BITS = 18 };

static size_t sizes;

static void zero(size_t path, int bits);
static void one(size_t path, int bits);

static inline __attribute__((always_inline)) void descend(size_t path, int bits)
{
    if (bits)
        (path & 1 ? one : zero)(path >> 1, bits - 1);
    else
        for (size_t size = 1; size <= sizes; size++)
            free(keep(malloc(size))); /* @block */
}

/* The different constants keep the compiler from merging the two. */
static NOINLINE void zero(size_t path, int bits)
{
    descend(path, bits);
    opaque(0);
}

static NOINLINE void one(size_t path, int bits)
{
    descend(path, bits);
    opaque(1);
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    size_t stacks = strtoul(arguments[1], NULL, 10);
    sizes = strtoul(arguments[2], NULL, 10);
    for (size_t path = 0; path < stacks; path++)
        descend(path, BITS);
    wait_for_test();
    return 0;
}
