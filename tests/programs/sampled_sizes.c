/* Known amounts in blocks of many sizes, for --sample to estimate. With "wait", it waits for the test first. */
#include "scenario.h"

enum { SMALL = 400000, MEDIUM = 20000, LARGE = 20, GROWN = 50000, HANDED = 100000 };

static void *handed[HANDED];

static void *hand_over(void *unused)
{
    for (size_t index = 0; index < HANDED; index++)
        handed[index] = malloc(200); /* @handed */
    return unused;
}

int main(int count, char **arguments)
{
    if (count > 1 && is(arguments[1], "wait"))
        wait_for_test();
    /* A sampler with a fixed period would fall in step with this loop. */
    REPEAT(SMALL)
    {
        free(keep(malloc(16))); /* @small */
        keep(malloc(48));       /* @small-leak */
    }
    CHURN(MEDIUM, 3000);  /* @medium */
    LEAK(LARGE, 1 << 20); /* @large */
    REPEAT(GROWN)
    {
        void *block = keep(malloc(300)); /* @before-growing */

        keep(realloc(block, 600)); /* @grown */
    }
    join_thread(start_thread(hand_over, NULL, 0));
    for (size_t index = 0; index < HANDED; index++)
        free(handed[index]);
    keep(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); /* @mapping */
    if (!fork()) {
        LEAK(SMALL, 40); /* @child */
        _exit(0);
    }
    wait(NULL);
    return 0;
}
