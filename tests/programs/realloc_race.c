/* What one thread's realloc gives up, another thread gets at once: they share an arena, and these sizes are not cached.
 */
#include <malloc.h>

#include "scenario.h"

enum { THREADS = 4, ROUNDS = 40000, KEEP_EVERY = 1000 };

static void *reallocate(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *block = keep(malloc(2000)); /* @first */

        CHECK(!keep(realloc(keep(block), opaque(SIZE_MAX))));
        block = keep(realloc(block, 5000)); /* @grown */
        if (round % KEEP_EVERY)
            free(block);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    mallopt(M_ARENA_MAX, 1);
    start_threads(threads, THREADS, reallocate, 0);
    join_threads(threads, THREADS);
    return 0;
}
