/* random_schedule SEED: generations of threads allocate, reallocate and free each other's blocks at random. It keeps
 * its own account, and prints a line for each allocation: TID HEAP ADDRESS SIZE IS_LIVE. */
#include <malloc.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "chance.h"
#include "scenario.h"

enum { GENERATIONS = 3, THREADS = 6, STEPS = 1000, SLOTS = 48, SMALL = 200, LARGE = 1 << 16, RARELY = 16 };
enum call { MALLOC, CALLOC, MEMALIGN, REALLOC, FAILING_REALLOC, MMAP, FREE, CALLS };

struct entry {
    void *address;
    size_t size;
    long tid;
    bool is_mapping;
    bool is_live;
};

static struct entry account[GENERATIONS * THREADS * STEPS];
static atomic_size_t entry_count;
static struct entry *_Atomic slots[SLOTS];
static _Atomic uint64_t next_seed;
static pthread_barrier_t barrier;

static struct entry *note(void *address, size_t size, bool is_mapping)
{
    struct entry *entry = &account[entry_count++];

    CHECK(address);
    *entry = (struct entry){address, size, syscall(SYS_gettid), is_mapping, true};
    return entry;
}

static void release(struct entry *entry)
{
    if (!entry)
        return;
    entry->is_live = false;
    if (entry->is_mapping)
        CHECK(munmap(entry->address, entry->size) == 0);
    else
        free(entry->address);
}

/* Returns what takes the place of `old`. */
static struct entry *step(enum call call, struct entry *old, size_t size)
{
    bool is_block = old && !old->is_mapping;

    if (call == FAILING_REALLOC && is_block) {
        CHECK(!realloc(old->address, opaque(SIZE_MAX / 2)));
        return old;
    }
    if (call == REALLOC && is_block) {
        old->is_live = false;
        return note(realloc(old->address, size), size, false);
    }
    release(old);
    if (call == MMAP)
        return note(map_pages(LARGE), LARGE, true);
    if (call == FREE)
        return NULL;
    return note(call == CALLOC ? calloc(1, size) : call == MEMALIGN ? memalign(64, size) : malloc(size), size, false);
}

static void *work(void *unused)
{
    uint64_t state = next_seed++;

    pthread_barrier_wait(&barrier);
    for (int count = 0; count < STEPS; count++) {
        size_t size = 1 + chance_below(&state, chance_below(&state, RARELY) ? SMALL : 2 * LARGE);
        struct entry *old = atomic_exchange(&slots[chance_below(&state, SLOTS)], NULL);
        struct entry *new = step(chance_below(&state, CALLS), old, size);

        release(atomic_exchange(&slots[chance_below(&state, SLOTS)], new));
        if (!chance_below(&state, RARELY * RARELY))
            sched_yield();
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];

    /* With one arena, an address soon passes from thread to thread; and from malloc to mmap, if it is mapped. */
    CHECK(count == 2 && mallopt(M_ARENA_MAX, 1) && mallopt(M_MMAP_THRESHOLD, LARGE));
    next_seed = strtoull(arguments[1], NULL, 10) * GENERATIONS * THREADS;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        start_threads(threads, THREADS, work, 0);
        join_threads(threads, THREADS);
    }
    for (const struct entry *entry = account; entry < account + entry_count; entry++)
        printf("%ld %s %zu %zu %d\n", entry->tid, entry->is_mapping ? "mmap" : "malloc", (size_t)entry->address,
               entry->size, entry->is_live);
    return 0;
}
