/* 5,000 threads, one after another. Each returns a block for the main thread to free. */
#include "scenario.h"

static void *allocate(void *unused)
{
    (void)unused;
    return keep(malloc(80)); /* @block */
}

static void run_threads(long count)
{
    REPEAT(count)
    free(join_thread(start_thread(allocate, NULL, 0)));
    wait_for_test();
}

int main(void)
{
    run_threads(500);
    run_threads(4500);
    return 0;
}
