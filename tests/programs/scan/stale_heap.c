/* Loses a block into which one of malloc's own stale pointers leads: its note of the chunk that it last split. */
#include "traces.h"

enum { FREED_SIZE = 20000, SMALL_SIZE = 600, LOST_SIZE = 19000, FENCE_SIZE = 3000 };

static void *volatile fence;

static NOINLINE void lose(void)
{
    void *freed = keep(malloc(FREED_SIZE));

    fence = malloc(FENCE_SIZE);
    free(freed);
    /* realloc makes it too large for the thread's cache, so that it merges with the rest when it is freed. */
    free(keep(realloc(keep(malloc(SMALL_SIZE)), FENCE_SIZE)));
    keep(calloc(1, LOST_SIZE)); /* @lost */
}

int main(void)
{
    lose();
    scrub_stack();
    return 0;
}
