/* known_chunks MODE. Allocates and frees at random, prints the usable size of each block that is left, and waits. */
#include <malloc.h>

#include "../chance.h"
#include "../scenario.h"

enum { THREADS = 3, SLOTS = 6000, PAGE = 4096, MIB = 1 << 20 };

/* A thread's cache has one of the three largest sizes, whatever the version of glibc. */
static const size_t sizes[] = {24, 56, 104, 120, 200, 520, 584, 648, 760};

static void *kept[THREADS + 1][SLOTS];
static void *large[2000];
static size_t large_count;
static pthread_barrier_t all_filled;

static void *allocate(size_t size)
{
    return memset(keep(malloc(size)), 0, size);
}

static void keep_large(void *block)
{
    large[__atomic_fetch_add(&large_count, 1, __ATOMIC_RELAXED)] = block;
}

/* It ends with frees, so that the thread's cache and the fast bins are full. */
static void fill(void **slots, uint64_t chance, void (*interrupt)(void))
{
    for (size_t round = 0; round < 3 * SLOTS; round++) {
        void **slot = &slots[chance_below(&chance, SLOTS)];

        free(*slot);
        *slot = allocate(sizes[chance_below(&chance, LENGTH(sizes))]);
        if (interrupt && round % 500 == 0)
            interrupt();
    }
    for (size_t index = 0; index < SLOTS; index += 3) {
        free(slots[index]);
        slots[index] = NULL;
    }
}

static void *fill_and_stay(void *argument)
{
    size_t number = (size_t)argument + 1;

    /* These need a second heap. Their pages stay untouched. */
    if (number == 1)
        REPEAT(700)
    keep_large(malloc(100000));
    fill(kept[number], number, NULL);
    pthread_barrier_wait(&all_filled);
    while (true)
        pause();
    return NULL;
}

/* Its blocks are of other sizes than those that are counted. */
static void *churn(void *argument)
{
    static __thread void *slots[500];
    uint64_t chance = (size_t)argument;

    while (true) {
        void **slot = &slots[chance_below(&chance, LENGTH(slots))];

        free(*slot);
        *slot = keep(malloc(1100 + chance_below(&chance, 30000)));
    }
    return NULL;
}

/* No large block is allocated afterwards, so these stay in one fast bin. */
static void free_many(void)
{
    static void *blocks[20000];

    for (size_t index = 0; index < LENGTH(blocks); index++)
        blocks[index] = allocate(88);
    for (size_t index = 0; index < LENGTH(blocks); index++)
        free(blocks[index * 7919 % LENGTH(blocks)]);
}

static void take_from_sbrk(void)
{
    enum { SIZE = 3 * PAGE + 40 };
    uint64_t *words = sbrk(SIZE);

    for (size_t index = 0; index < SIZE / sizeof *words; index++)
        words[index] = index * 8 + 1;
}

static void block_sbrk(void)
{
    char *page = (char *)(((uintptr_t)sbrk(0) + PAGE - 1) / PAGE * PAGE);

    CHECK(mmap(page + PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

/* The program's own mappings lie between malloc's, and the kernel merges them all. */
static void add_mapped_chunks(void)
{
    for (size_t alignment = 16; alignment <= 2 * MIB; alignment *= 2) {
        keep_large(memalign(alignment, 5 * MIB));
        memset(map_pages(3 * PAGE), 2, 3 * PAGE);
    }
    keep_large(realloc(malloc(MIB), 9 * MIB));
    keep_large(realloc(memalign(PAGE, MIB), 20 * MIB));
    keep_large(realloc(memalign(64, 20 * MIB), 3 * MIB));
    keep_large(malloc(40 * MIB));
    CHECK(mprotect((char *)large[large_count - 1] - 16 + MIB, PAGE, PROT_READ) == 0);
}

static void print_size(void *block)
{
    char line[32];

    if (!block)
        return;
    snprintf(line, sizeof line, "%zu\n", malloc_usable_size(block));
    say(line);
}

static void corrupt_headers(void)
{
    const uint64_t headers[] = {0, 0x4141414141414141, UINT64_MAX - 14, 0x11, 0x1000000001};

    for (size_t index = 0; index < LENGTH(headers); index++) {
        size_t slot = 1 + index * 999;

        while (!kept[0][slot])
            slot++;
        ((uint64_t *)keep(kept[0][slot]))[-1] = headers[index];
    }
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    bool does_all = is(mode, "everything");
    pthread_t threads[THREADS];

    mallopt(M_MMAP_THRESHOLD, MIB / 2);
    if (is(mode, "one_arena"))
        mallopt(M_ARENA_MAX, 1);
    if (is(mode, "no_sbrk"))
        block_sbrk();
    if (is(mode, "mapped") || does_all)
        add_mapped_chunks();
    if (is(mode, "threads") || is(mode, "one_arena") || does_all) {
        pthread_barrier_init(&all_filled, NULL, THREADS + 1);
        start_threads(threads, THREADS, fill_and_stay, 0);
        pthread_barrier_wait(&all_filled);
    }
    fill(kept[0], 0, is(mode, "sbrk") || does_all ? take_from_sbrk : NULL);
    if (is(mode, "long_list") || does_all)
        free_many();
    for (size_t thread = 0; thread <= THREADS; thread++)
        for (size_t index = 0; index < SLOTS; index++)
            print_size(kept[thread][index]);
    for (size_t index = 0; index < large_count; index++)
        print_size(large[index]);
    if (is(mode, "corrupt"))
        corrupt_headers();
    if (is(mode, "busy"))
        start_threads(threads, 1, churn, 0);
    wait_for_test();
    _exit(0);
}
