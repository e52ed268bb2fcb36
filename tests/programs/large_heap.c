/* Enough live blocks that a scan takes them in slices. After the test has had it scanned, it frees all that it can. */
#include "scenario.h"

enum { BLOCKS = 300000, LOST_EVERY = 100, SIZE = 24 };

static void *blocks[BLOCKS];

int main(void)
{
    REPEAT(BLOCKS) blocks[repetition] = calloc(1, SIZE); /* @block */
    REPEAT(BLOCKS / LOST_EVERY) blocks[repetition * LOST_EVERY] = NULL;
    wait_for_test();
    REPEAT(BLOCKS) free(blocks[repetition]);
    return 0;
}
