/* Holds a known amount of each kind of memory. With an argument, it waits for the test half way. */
#include "pacing.h"

enum {
    GLOBAL_SIZE = 6 * MIB,
    BLOCK_SIZE = 10 * MIB,
    UNTOUCHED_SIZE = 100 * MIB,
    MAPPED_SIZE = 14 * MIB,
    SHARED_SIZE = 18 * MIB,
    POOL_SIZE = 32 * MIB,
    TILES = 8,
    THREADS = 4,
    FRAME_SIZE = 3 * MIB,
    STACK_SIZE = 8 * MIB,
};

static char global[GLOBAL_SIZE];
static pthread_barrier_t all_done;

static OPAQUE void *tile_take(size_t size)
{
    static char *next;

    if (!next)
        next = fill(map_pages(POOL_SIZE), POOL_SIZE);
    next += size;
    return next - size;
}

static void *use_stack(void *unused)
{
    char frame[FRAME_SIZE];

    fill(frame, sizeof frame);
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];

    (void)arguments;
    fill(global, sizeof global);
    fill(map_pages(MAPPED_SIZE), MAPPED_SIZE);
    if (count > 1)
        wait_for_test();
    fill(malloc(BLOCK_SIZE), BLOCK_SIZE);
    keep(malloc(UNTOUCHED_SIZE));
    fill(mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), SHARED_SIZE);
    REPEAT(TILES) keep(tile_take(MIB));
    pthread_barrier_init(&all_done, NULL, THREADS + 1);
    start_threads(threads, THREADS, use_stack, STACK_SIZE);
    hold_steady();
    print_rss();
    pthread_barrier_wait(&all_done);
    join_threads(threads, THREADS);
    return 0;
}
