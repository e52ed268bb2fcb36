/* A puppet with an allocator of its own. Its valloc cannot be patched; with BAD_MALLOC, neither can its malloc. */
#include "puppet.h"

enum { ALIGNMENT = 16, ARENA_SIZE = 1 << 22 };

static _Alignas(ALIGNMENT) char arena[ARENA_SIZE];
static size_t used;

void *take_from_arena(size_t size);
void *take_from_arena(size_t size)
{
    char *block = arena + used;

    used += (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    CHECK(used <= ARENA_SIZE);
    return block;
}

#ifdef __x86_64__
/* It loops back into the bytes that a jump would replace. */
#define UNPATCHABLE(name)                      \
    __asm__(".pushsection .text\n"             \
            ".globl " #name "\n"               \
            ".type " #name ", @function\n"     \
            "" #name ":\n"                     \
            "    xor %eax, %eax\n"             \
            "1:  inc %eax\n"                   \
            "    cmp $2, %eax\n"               \
            "    jne 1b\n"                     \
            "    jmp take_from_arena\n"        \
            ".size " #name ", . - " #name "\n" \
            ".popsection\n")
UNPATCHABLE(valloc);
#endif

#if defined(BAD_MALLOC) && defined(__x86_64__)
UNPATCHABLE(malloc);
#else
NOINLINE void *malloc(size_t size)
{
    return keep(take_from_arena(size));
}
#endif

NOINLINE void free(void *block)
{
    keep(block);
}

NOINLINE void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

NOINLINE void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);

    return block ? memmove(moved, block, size) : moved;
}

int main(void)
{
    struct order order;

    while (take_order(&order)) {
        LEAK(LEAKS, 81);                   /* @leak */
        CHURN(LEAKS, 82);                  /* @churn */
        REPEAT(LEAKS) keep(calloc(1, 83)); /* @calloc */
        CHECK((char *)valloc(84) < arena + used);
    }
    return PUPPET_STATUS;
}
