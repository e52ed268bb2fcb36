/* A plugin with the functions of an allocator that Debian does not have, over a bump allocator. It is jemalloc with a
 * prefix if PREFIX is defined, and otherwise Google's tcmalloc. EXTRA names a further function that frees a block.
 *
 * All that it allocates is either freed or listed by KEPT, but for the block at @extra. */
#include <new>

#include "accounts.h"

#define EXPORTED extern "C" OPAQUE

using block_pointer = void *;

enum { ARENA_SIZE = 1 << 20, SLOT_SIZE = 1024 };

static OPAQUE void *take(size_t size)
{
    static char *arena;
    static size_t used;

    if (!arena)
        arena = map_pages(ARENA_SIZE);
    CHECK(size <= SLOT_SIZE && used + SLOT_SIZE < ARENA_SIZE);
    used += SLOT_SIZE;
    return arena + used;
}

static OPAQUE void give(void *block)
{
    memset(block, 0, SLOT_SIZE);
}

/* Each function has a body of its own, long enough for a patch. */
#define ALLOCATES(name, parameters)        \
    EXPORTED block_pointer name parameters \
    {                                      \
        return keep(take(size));           \
    }
#define FREES(name, parameters)   \
    EXPORTED void name parameters \
    {                             \
        give(block);              \
        stay_on_stack();          \
    }

#ifdef PREFIX
#define JOIN(first, second) first##second
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define JE(name) PREFIXED(PREFIX, name)

ALLOCATES(JE(malloc), (size_t size))
ALLOCATES(JE(valloc), (size_t size))
ALLOCATES(JE(memalign), (size_t, size_t size))
ALLOCATES(JE(aligned_alloc), (size_t, size_t size))
FREES(JE(free), (void *block))
FREES(JE(free_sized), (void *block, size_t))
FREES(JE(free_aligned_sized), (void *block, size_t, size_t))
#ifdef EXTRA
FREES(EXTRA, (void *block))
#endif

void plugin_run(void)
{
    KEPT(101, JE(malloc)(101));
    KEPT(102, JE(valloc)(102));
    KEPT(103, JE(memalign)(64, 103));
    KEPT(128, JE(aligned_alloc)(64, 128));
    JE(free)(JE(memalign)(64, SPARE_SIZE));
    JE(free_sized)(JE(malloc)(SPARE_SIZE), SPARE_SIZE);
    JE(free_aligned_sized)(JE(aligned_alloc)(64, 64), 64, 64);
#ifdef EXTRA
    REPEAT(LEAKS) EXTRA(JE(malloc)(SPARE_SIZE)); /* @extra */
    LEAK(LEAKS, 77);                             /* @leak */
#endif
}
#else
enum class __hot_cold_t : uint8_t {};

struct sized_block {
    void *block;
    size_t size;
};

#define RETURNS_SIZE(name, parameters)        \
    EXPORTED sized_block name parameters      \
    {                                         \
        return {keep(take(size)), SLOT_SIZE}; \
    }

ALLOCATES(TCMallocInternalMalloc, (size_t size))
FREES(TCMallocInternalFree, (void *block))
FREES(sdallocx, (void *block, size_t, int))
RETURNS_SIZE(__size_returning_new, (size_t size))
RETURNS_SIZE(__size_returning_new_aligned_hot_cold, (size_t size, std::align_val_t, __hot_cold_t))
RETURNS_SIZE(tcmalloc_size_returning_operator_new_nothrow, (size_t size))

OPAQUE void *operator new(size_t size)
{
    return keep(take(size));
}

OPAQUE void *operator new(size_t size, __hot_cold_t)
{
    return keep(take(size));
}

OPAQUE void *operator new[](size_t size, std::align_val_t, const std::nothrow_t &, __hot_cold_t) noexcept
{
    return keep(take(size));
}

OPAQUE void operator delete(void *block) noexcept
{
    give(block);
    stay_on_stack();
}

void plugin_run(void)
{
    __hot_cold_t hint{};
    std::align_val_t alignment{64};
    sized_block sized = {};

    KEPT(101, TCMallocInternalMalloc(101));
    KEPT(102, operator new(102, hint));
    KEPT(103, operator new[](103, alignment, std::nothrow, hint));
    KEPT(104, __size_returning_new_aligned_hot_cold(104, alignment, hint).block);
    KEPT(105, tcmalloc_size_returning_operator_new_nothrow(105).block);
    KEPT(106, (sized = __size_returning_new(106)).block);
    CHECK(sized.size == SLOT_SIZE);
    HOLD((char *)sized.block + sized.size - LEAKS * sizeof(void *), LEAKS); /* @held */
    sdallocx(TCMallocInternalMalloc(SPARE_SIZE), SPARE_SIZE, 0);
    TCMallocInternalFree(TCMallocInternalMalloc(SPARE_SIZE));
    operator delete(operator new(SPARE_SIZE, hint));
    operator delete(__size_returning_new(SPARE_SIZE).block);
}
#endif
