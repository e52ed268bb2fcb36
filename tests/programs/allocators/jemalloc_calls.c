/* Resizes blocks in place, and discards arenas. All that it allocates is either freed, listed by KEPT, or held by such
 * a block. Linked against jemalloc. */
#include <jemalloc/jemalloc.h>

#include "accounts.h"

enum { LARGE = 1 << 20, GROWTH = 1 << 18, LONGEST_MIB = 3 };

/* A block can grow into the room that it has just given up. */
static void resize_in_place(void)
{
    char *block = keep(mallocx(LARGE + GROWTH, 0));

    CHECK(xallocx(block, LARGE, 0, 0) == LARGE);
    KEPT(LARGE + GROWTH, xallocx(block, LARGE + GROWTH, 0, 0) == LARGE + GROWTH ? block : NULL);
    HOLD(block + LARGE, LEAKS); /* @held */

    void *small = KEPT(48, mallocx(48, 0));
    CHECK(xallocx(small, LARGE, 0, 0) < LARGE);
}

static unsigned create_arena(void)
{
    unsigned arena = 0;
    size_t size = sizeof arena;

    CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
    return arena;
}

static int flags_for(unsigned arena)
{
    return (int)MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
}

static void control_arena(unsigned arena, const char *action)
{
    char name[64];

    snprintf(name, sizeof name, "arena.%u.%s", arena, action);
    CHECK(mallctl(name, NULL, NULL, NULL, 0) == 0);
}

static void discard_arenas(void)
{
    unsigned reset = create_arena();
    unsigned destroyed = create_arena();
    unsigned untouched = create_arena();
    size_t mib[LONGEST_MIB];
    size_t length = LENGTH(mib);

    REPEAT(LEAKS) keep(rallocx(mallocx(10, flags_for(reset)), 9000, flags_for(reset)));
    REPEAT(LEAKS) keep(mallocx(70, flags_for(destroyed)));
    KEPT(71, mallocx(71, flags_for(untouched)));
    control_arena(reset, "reset");
    KEPT(72, mallocx(72, flags_for(reset)));
    CHECK(mallctlnametomib("arena.0.destroy", mib, &length) == 0);
    mib[1] = destroyed;
    CHECK(mallctlbymib(mib, length, NULL, NULL, NULL, 0) == 0);
}

static void *allocate_in(void *arena)
{
    bool has_cache = false;

    CHECK(mallctl("thread.tcache.enabled", NULL, NULL, &has_cache, sizeof has_cache) == 0);
    CHECK(mallctl("thread.arena", NULL, NULL, arena, sizeof(unsigned)) == 0);
    LEAK(LEAKS, 80);
    return NULL;
}

static void discard_a_threads_arena(void)
{
    unsigned arena = create_arena();

    join_thread(start_thread(allocate_in, &arena, 0));
    control_arena(arena, "destroy");
}

int main(void)
{
    resize_in_place();
    discard_arenas();
    discard_a_threads_arena();
    return 0;
}
