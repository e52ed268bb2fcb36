/* Fills 64 MiB with buffers and a small record after each, and frees the buffers. It then gives some other memory back,
 * so that it is no longer at its largest. With the argument "trim", it calls malloc_trim. */
#include <malloc.h>

#include "pacing.h"
#include "tracer/memtrack.h"

enum { PAIRS = 1024, BUFFER_SIZE = 64 * KIB, RECORD_SIZE = 200, SCRATCH_SIZE = 16 * MIB };

static void *buffers[PAIRS];
static void *records[PAIRS];

int main(int count, char **arguments)
{
    void *scratch = fill(map_pages(SCRATCH_SIZE), SCRATCH_SIZE);

    for (size_t index = 0; index < PAIRS; index++) {
        buffers[index] = fill(malloc(BUFFER_SIZE), BUFFER_SIZE);
        records[index] = fill(malloc(RECORD_SIZE), RECORD_SIZE); /* @pin */
    }
    hold_steady();
    memtrack_mark("full");
    end_step();
    CHECK(munmap(scratch, SCRATCH_SIZE) == 0);
    for (size_t index = 0; index < PAIRS; index++)
        free(buffers[index]);
    if (count > 1 && is(arguments[1], "trim"))
        malloc_trim(0);
    end_step();
    memtrack_mark("freed");
    hold_steady();
    keep(records);
    print_rss();
    return 0;
}
