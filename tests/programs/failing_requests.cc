/* Requests for memory that fail, in the way that the argument names. It prints errno after each. */
#include <new>
#include <sys/resource.h>

#include "scenario.h"

static const size_t MIB = 1 << 20;
static const size_t TOO_MUCH = 1UL << 60;
static const int PLAIN = MAP_PRIVATE | MAP_ANONYMOUS;

/* The test hooks these as a pool. The first returns what malloc does, the second throws, and the third has a limit. */
extern "C" OPAQUE void *pool_take(size_t size)
{
    return keep(malloc(size + 64));
}

extern "C" OPAQUE void *pool_demand(size_t size)
{
    void *block = malloc(size);

    if (!block)
        throw std::bad_alloc();
    return keep(block);
}

extern "C" OPAQUE void *pool_ration(size_t size)
{
    if (opaque(size) > MIB)
        throw std::bad_alloc();
    return keep(malloc(size));
}

extern "C" OPAQUE void pool_give(void *block)
{
    free(keep(block));
    stay_on_stack();
}

/* Its own allocations settle the failure. */
static void report(bool has_failed)
{
    int reason = errno;

    CHECK(has_failed);
    CHURN(8, 16);
    dprintf(STDOUT_FILENO, "errno %d\n", reason);
    errno = 0;
}

static void limit_addresses(size_t more)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char pages[32] = "";

    CHECK(file && fgets(pages, sizeof pages, file) && fclose(file) == 0);
    rlim_t bytes = strtoul(pages, NULL, 10) * (size_t)getpagesize() + more;
    struct rlimit limit = {bytes, bytes};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void fail_each_way()
{
    size_t size = opaque(TOO_MUCH);
    void *block = keep(malloc(8));
    char *pages = map_pages(MIB);

    report(!keep(malloc(size + 1)));                                                  /* @malloc */
    report(!keep(calloc(2, size + 1)));                                               /* @calloc */
    report(!keep(realloc(keep(block), size + 3)));                                    /* @realloc */
    report(posix_memalign(&block, 64, size + 4) == ENOMEM);                           /* @aligned */
    report(!keep(operator new(size + 5, std::nothrow)));                              /* @nothrow */
    report(mmap(NULL, size + 6, PROT_READ | PROT_WRITE, PLAIN, -1, 0) == MAP_FAILED); /* @mmap */
    try {
        keep(operator new(size + 7)); /* @new */
    } catch (const std::bad_alloc &) {
        report(true);
    }
    limit_addresses(1024 * MIB);
    report(mremap(pages, MIB, 2048 * MIB, MREMAP_MAYMOVE) == MAP_FAILED); /* @mremap */
}

static void fail_in_pools()
{
    report(!pool_take(TOO_MUCH + 1)); /* @take */
    try {
        pool_demand(TOO_MUCH + 2); /* @demand */
    } catch (const std::bad_alloc &) {
        report(true);
    }
    try {
        pool_ration(2 * MIB); /* @ration */
    } catch (const std::bad_alloc &) {
        report(true);
    }
}

static void probe()
{
    char *pages = map_pages(2 * MIB);
    void *block = NULL;

    limit_addresses(1024 * MIB);
    /* How much huge pages and fixed addresses can give depends on the machine, so their results are not checked. */
    keep(mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, PLAIN | MAP_HUGETLB, -1, 0));
    keep(mmap((void *)TOO_MUCH, MIB, PROT_READ | PROT_WRITE, PLAIN | MAP_FIXED, -1, 0));
    report(mremap(pages, MIB, 2 * MIB, 0) == MAP_FAILED);
    report(posix_memalign(&block, opaque(3), 64) == EINVAL);
    report(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    report(mmap(NULL, TOO_MUCH, PROT_NONE, PLAIN | MAP_NORESERVE, -1, 0) == MAP_FAILED);
    CHECK(mmap(NULL, TOO_MUCH, PROT_READ | PROT_WRITE, PLAIN, -1, 0) == MAP_FAILED);
    keep(map_pages(MIB));
    for (size_t size = 65536 * MIB; !(block = keep(malloc(size))); size /= 2)
        ;
    free(block);
    report(true);
}

/* Each depth is another stack. */
static NOINLINE void fail_at_depth(int depth, size_t size)
{
    if (depth)
        fail_at_depth(depth - 1, size);
    else
        CHECK(!keep(malloc(size)));
    stay_on_stack();
}

/* Small blocks, until there is room for no more. It then frees them, and goes on. */
static void exhaust()
{
    void **list = NULL;

    limit_addresses(16 * MIB);
    for (void **node; (node = (void **)malloc(4000)); list = node) /* @exhaust */
        *node = list;
    for (void **next; list; list = next) {
        next = (void **)*list;
        free(list);
    }
    CHURN(1, 8000);
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";

    if (is(way, "each")) {
        fail_each_way();
    } else if (is(way, "pools")) {
        fail_in_pools();
    } else if (is(way, "probes")) {
        probe();
    } else if (is(way, "exhaust")) {
        exhaust();
    } else if (is(way, "often")) {
        REPEAT(1000000)
        CHECK(!keep(malloc(opaque(SIZE_MAX)))); /* @often */
        for (int depth = 0; depth < 600; depth++)
            fail_at_depth(depth, opaque(SIZE_MAX / 2) - (size_t)depth);
    } else if (is(way, "uncaught")) {
        keep(operator new(opaque(TOO_MUCH))); /* @uncaught */
    } else if (is(way, "reservation")) {
        if (mmap(NULL, TOO_MUCH, PROT_READ | PROT_WRITE, PLAIN | MAP_NORESERVE, -1, 0) == MAP_FAILED) /* @reservation */
            abort();
    } else {
        CHECK(!keep(malloc(opaque(TOO_MUCH)))); /* @once */
    }
    return 0;
}
