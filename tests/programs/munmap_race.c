/* What one thread's munmap or mremap gives up, the kernel hands to another at once. */
#include "scenario.h"

enum { THREADS = 4, ROUNDS = 5000, KEEP_EVERY = 100, SIZE = 65536, GROWN_SIZE = 2 * SIZE };

static void *remap(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        char *pages = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @first */

        pages = mremap(pages, SIZE, GROWN_SIZE, MREMAP_MAYMOVE); /* @grown */
        CHECK(munmap(pages + SIZE, SIZE) == 0);
        if (round % KEEP_EVERY)
            CHECK(munmap(pages, SIZE) == 0);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    start_threads(threads, THREADS, remap, 0);
    join_threads(threads, THREADS);
    return 0;
}
