/* Maps 1 TiB and touches three pages of it. The last holds the only pointer to a block. */
#include "pacing.h"

static const size_t size = (size_t)1 << 40;

static char *reserved;

static NOINLINE void allocate(void)
{
    *(void **)(reserved + size - sizeof(void *)) = malloc(95); /* @held */
}

int main(void)
{
    reserved = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED) {
        say("refused\n");
        return 0;
    }
    reserved[0] = reserved[size / 2] = 1;
    allocate();
    hold_steady();
    keep(&reserved);
    return 0;
}
