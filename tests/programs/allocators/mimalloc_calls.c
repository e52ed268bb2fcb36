/* A plugin that calls mimalloc's functions. All that it allocates is either freed or listed by KEPT. */
#include <limits.h>
#include <mimalloc.h>
#include <wchar.h>

#include "accounts.h"

enum { THREADS = 8, MANY = 5000, HUGE_SIZE = 40 << 20 };

static NOINLINE void *spare(void)
{
    return keep(mi_malloc_aligned(SPARE_SIZE, 8));
}

static void allocate(void)
{
    void *stored = NULL;

    KEPT(101, mi_malloc(101));
    KEPT(102, mi_zalloc(102));
    KEPT(103, mi_malloc_small(103));
    KEPT(104, mi_zalloc_small(104));
    KEPT(105, mi_calloc(5, 21));
    KEPT(106, mi_mallocn(2, 53));
    KEPT(107, mi_malloc_aligned(107, 64));
    KEPT(108, mi_zalloc_aligned_at(108, 64, 8));
    KEPT(110, mi_calloc_aligned(10, 11, 64));
    KEPT(111, mi_calloc_aligned_at(3, 37, 64, 8));
    KEPT(112, mi_memalign(64, 112));
    KEPT(128, mi_aligned_alloc(64, 128));
    KEPT(113, mi_posix_memalign(&stored, 64, 113) ? NULL : stored);
    KEPT(114, mi_valloc(114));
    KEPT(115, mi_new(115));
    KEPT(116, mi_new_n(2, 58));
    KEPT(117, mi_new_aligned_nothrow(117, 64));
    KEPT(5, mi_strdup("four"));
    KEPT(3, mi_strndup("four", 2));
    KEPT(2, mi_realpath("/", NULL));
    char own_buffer[PATH_MAX];
    CHECK(keep(mi_realpath("/", own_buffer)) == own_buffer);
}

static void resize(void)
{
    void *stored = spare();

    KEPT(201, mi_realloc(spare(), 201));
    KEPT(202, mi_rezalloc(spare(), 202));
    KEPT(203, mi_reallocf(spare(), 203));
    KEPT(204, mi_reallocn(spare(), 2, 102));
    KEPT(205, mi_recalloc(spare(), 5, 41));
    KEPT(206, mi_realloc_aligned(spare(), 206, 64));
    KEPT(207, mi_rezalloc_aligned_at(spare(), 207, 64, 8));
    KEPT(208, mi_recalloc_aligned(spare(), 2, 104, 64));
    KEPT(209, mi_recalloc_aligned_at(spare(), 11, 19, 64, 8));
    KEPT(210, mi_aligned_recalloc(spare(), 2, 105, 64));
    KEPT(212, mi_reallocarray(spare(), 2, 106));
    KEPT(213, mi_reallocarr(&stored, 3, 71) ? NULL : stored);
    KEPT(214, mi_new_realloc(spare(), 214));
    KEPT(SPARE_SIZE - 1, mi_expand(spare(), SPARE_SIZE - 1));
    CHECK(!mi_reallocf(spare(), opaque(SIZE_MAX / 2)));
    void *unchanged = KEPT(215, mi_malloc(215));
    CHECK(!mi_expand(unchanged, HUGE_SIZE));
}

static void release(void)
{
    mi_free(spare());
    mi_cfree(spare());
    mi_free_size(spare(), SPARE_SIZE);
    mi_free_aligned(spare(), 8);
    mi_free_size_aligned(spare(), SPARE_SIZE, 8);
    mi_free(keep(mi_wcsdup((const void *)L"wide")));
}

static void use_heaps(void)
{
    mi_heap_t *destroyed = mi_heap_new();
    mi_heap_t *deleted = mi_heap_new();

    REPEAT(MANY) keep(mi_heap_malloc(destroyed, 8 + (size_t)repetition));
    keep(mi_heap_zalloc_aligned(destroyed, 100, 4096));
    keep(mi_heap_malloc(destroyed, HUGE_SIZE));
    KEPT(301, mi_heap_malloc(deleted, 301));
    KEPT(302, mi_heap_calloc(deleted, 2, 151));
    KEPT(303, mi_heap_realloc(deleted, spare(), 303));
    KEPT(304, mi_heap_recalloc_aligned(deleted, spare(), 2, 152, 64));
    KEPT(5, mi_heap_strdup(deleted, "four"));
    void *survivor = keep(mi_heap_malloc(deleted, 305));
    mi_heap_destroy(destroyed);
    mi_heap_delete(deleted);
    mi_free(survivor);
}

#if MI_MALLOC_VERSION >= 3000
static void use_version_3(void)
{
    mi_theap_t *part = mi_heap_theap(mi_heap_new());
    size_t before = 0;
    size_t usable = 0;

    KEPT(401, mi_umalloc(401, &usable));
    KEPT(402, mi_ucalloc(2, 201, NULL));
    KEPT(403, mi_urealloc(spare(), 403, &before, &usable));
    KEPT(404, mi_uzalloc_aligned(404, 64, &usable));
    KEPT(405, mi_theap_malloc(part, 405));
    KEPT(406, mi_theap_calloc(part, 2, 203));
    KEPT(407, mi_theap_zalloc_small(part, 407));
    KEPT(408, mi_theap_realloc(part, spare(), 408));
    mi_ufree(spare(), &usable);
    mi_free_small(keep(mi_malloc_small(SPARE_SIZE)));
    mi_free_small_nonnull(keep(mi_malloc_small(SPARE_SIZE)));
}
#endif

/* Its heap is left for mimalloc to delete when the thread ends. */
static void *work(void *unused)
{
    (void)unused;
    mi_free(keep(mi_heap_malloc(mi_heap_new(), SPARE_SIZE)));
    REPEAT(LEAKS) mi_free(spare());
    return spare();
}

void plugin_run(void)
{
    CHECK(mi_reserve_os_memory(2 * (size_t)HUGE_SIZE, true, false) == 0);
    allocate();
    resize();
    release();
    use_heaps();
#if MI_MALLOC_VERSION >= 3000
    use_version_3();
#endif
    REPEAT(THREADS) mi_free(join_thread(start_thread(work, NULL, 0)));
}
