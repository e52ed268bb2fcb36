/* slow_leak EVENTS: allocates and frees blocks of random sizes, and loses one block in every million events.
 * Blocks are zeroed, or the pointers that malloc leaves in them would hide the loss. */
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 4096, EVENTS_PER_LEAK = 1000000, LEAK_SIZE = 100, MAX_SIZE = 512 };

static void *slots[SLOTS];
static void *volatile latest;

static __attribute__((noinline)) void lose_block(void)
{
    latest = calloc(1, LEAK_SIZE);
    latest = NULL;
}

int main(int count, char **arguments)
{
    long long events = count == 2 ? strtoll(arguments[1], NULL, 0) : 0;
    unsigned seed = 1;

    for (long long event = 0; event < events; event += 2) {
        void **slot = &slots[rand_r(&seed) % SLOTS];

        if (event % EVENTS_PER_LEAK == 0)
            lose_block();
        free(*slot);
        *slot = calloc(1, 1 + (size_t)rand_r(&seed) % MAX_SIZE);
    }
    return events > 0 ? 0 : 2;
}
