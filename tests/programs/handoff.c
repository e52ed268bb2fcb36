/* Each of four threads allocates blocks, and frees those that another left in a shared slot. */
#include <stdatomic.h>

#include "scenario.h"

enum { THREADS = 4, BLOCKS = 100000, SLOTS = 61 };

static void *_Atomic slots[SLOTS];

static void *exchange_blocks(void *number)
{
    for (size_t index = 0; index < BLOCKS; index++) {
        void *block = malloc(16 + index % 4 * 16); /* @block */

        free(atomic_exchange(&slots[(index + (size_t)number) % SLOTS], keep(block)));
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    start_threads(threads, THREADS, exchange_blocks, 0);
    join_threads(threads, THREADS);
    for (size_t index = 0; index < SLOTS; index++)
        free(slots[index]);
    return 0;
}
