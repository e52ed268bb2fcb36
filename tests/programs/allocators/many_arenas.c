/* A pool that fills many arenas and then releases all but every tenth, each as a whole. For --hook. */
#include "../scenario.h"

enum { ARENAS = 30000, KEPT_ONE_IN = 10, BLOCKS_IN_ARENA = 10, BLOCK_SIZE = 24 };

static char *arenas[ARENAS];
static size_t arena_size;

void *pool_take(size_t arena, size_t slot, size_t size);
void pool_give(void *block);

NOINLINE void *pool_take(size_t arena, size_t slot, size_t size)
{
    if (!arenas[arena])
        arenas[arena] = malloc(arena_size);
    CHECK(size <= arena_size / BLOCKS_IN_ARENA);
    return arenas[arena] + slot * (arena_size / BLOCKS_IN_ARENA / sizeof(void *) * sizeof(void *));
}

NOINLINE void pool_give(void *block)
{
    CHECK(keep(block));
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    arena_size = strtoul(arguments[1], NULL, 0);
    for (size_t arena = 0; arena < ARENAS; arena++)
        REPEAT(BLOCKS_IN_ARENA) keep(pool_take(arena, (size_t)repetition, opaque(BLOCK_SIZE))); /* @take */
    for (size_t arena = 0; arena < ARENAS; arena++)
        if (arena % KEPT_ONE_IN)
            free(arenas[arena]);
    return 0;
}
