/* RSS climbs while the heap is flat. glibc cuts scraps off an aligned block, small blocks settle in them, and the hole
 * between those is too tight for the next aligned block. With the argument "trim", it calls malloc_trim. */
#include <malloc.h>

#include "pacing.h"

enum { ALIGNMENT = 64, SMALLEST = 24, LARGEST = 104, SIZE_STEP = 16, TRIM_STEPS = 8 };

static void *records[STEPS][LARGEST / SIZE_STEP];

int main(int count, char **arguments)
{
    for (size_t step = 0; step < STEPS; step++) {
        void *tensor = NULL;

        CHECK(posix_memalign(&tensor, ALIGNMENT, MIB) == 0);
        fill(tensor, MIB);
        for (size_t size = SMALLEST; size <= LARGEST; size += SIZE_STEP)
            records[step][size / SIZE_STEP - 1] = keep(malloc(size)); /* @pin */
        free(tensor);
        if (count > 1 && is(arguments[1], "trim") && step % TRIM_STEPS == 0)
            malloc_trim(0);
        end_step();
    }
    keep(records);
    print_rss();
    return 0;
}
