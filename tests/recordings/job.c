/* The program that is recorded in release-0.1.0.db.gz. It does a little of all that a recording can hold. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tracer/memtrack.h>
#include <unistd.h>

enum { STEPS = 40, STEP_US = 25000, ENTRY_SIZE = 1 << 16, TILES = 8, TILE_SIZE = 512, MAPPING_SIZE = 1 << 20 };
enum { LOST_BLOCKS = 10, LOST_SIZE = 100, SCRATCH_BLOCKS = 1000, SCRATCH_SIZE = 48, CHILD_STATUS = 3 };

static struct memtrack_heap tiles = MEMTRACK_HEAP("tiles");
static void *entries[STEPS];
static char *pool;

static void *lose_blocks(void *unused)
{
    for (int block = 0; block < LOST_BLOCKS; block++)
        calloc(1, LOST_SIZE); // NOLINT: the leak is what is recorded
    return unused;
}

static void use_scratch(void)
{
    for (int block = 0; block < SCRATCH_BLOCKS; block++)
        free(malloc(SCRATCH_SIZE));
}

static void take_tiles(void)
{
    pool = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t tile = 0; tile < TILES; tile++)
        memtrack_allocated(&tiles, pool + tile * TILE_SIZE, TILE_SIZE);
    memtrack_freed(&tiles, pool);
}

static void fill_cache(void)
{
    for (int step = 0; step < STEPS; step++) {
        entries[step] = calloc(1, ENTRY_SIZE);
        usleep(STEP_US);
    }
}

static void misuse_heap(void)
{
    char *volatile block = malloc(SCRATCH_SIZE);

    block[SCRATCH_SIZE] = 1;
    free(block);
    free(block); // NOLINT: so is the error
}

int main(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, lose_blocks, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        use_scratch();
        exit(CHILD_STATUS);
    }
    wait(NULL);
    take_tiles();
    misuse_heap();
    memtrack_mark("warm");
    fill_cache();
    memtrack_mark("filled");
    use_scratch();
    return 0;
}
