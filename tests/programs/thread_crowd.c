/* More threads are alive at once than the tracer has rings. Each leaks a block, and frees one of its neighbour's. */
#include "scenario.h"
#include "wire/region.h"

enum { THREADS = 1200, STACK_SIZE = 1 << 18 };
_Static_assert((int)THREADS > (int)WIRE_RINGS, "some threads get no ring");

static pthread_barrier_t barrier;
static void *blocks[THREADS];

static void *join_crowd(void *argument)
{
    size_t number = (size_t)argument;

    blocks[number] = malloc(84); /* @passed */
    pthread_barrier_wait(&barrier);
    free(blocks[(number + 1) % THREADS]);
    CHURN(50, 85); /* @churn */
    LEAK(1, 86);   /* @leak */
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(void)
{
    static pthread_t threads[THREADS];

    pthread_barrier_init(&barrier, NULL, THREADS);
    start_threads(threads, THREADS, join_crowd, STACK_SIZE);
    join_threads(threads, THREADS);
    return 0;
}
