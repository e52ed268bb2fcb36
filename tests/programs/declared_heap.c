/* Uses all of memtrack.h. With an argument, it waits for the test after its first calls. */
#include "scenario.h"
#include "tracer/memtrack.h"

static struct memtrack_heap tiles = MEMTRACK_HEAP("tiles");
static char storage[LEAKS * 2][64];

int main(int count, char **arguments)
{
    (void)arguments;
    memtrack_allocated(&tiles, storage[0], 1);
    memtrack_freed(&tiles, storage[0]);
    if (count > 1)
        wait_for_test();
    errno = EDOM;
    memtrack_reserved(&tiles, sizeof storage);
    LEAK(LEAKS, 11);
    memtrack_mark("filling");
    REPEAT(LEAKS * 2) memtrack_allocated(&tiles, storage[repetition], 50); /* @tile */
    REPEAT(LEAKS) memtrack_freed(&tiles, storage[repetition]);
    memtrack_allocated(&tiles, NULL, 50);
    void *freed_in_pause = keep(malloc(12)); /* @between */
    memtrack_mark("filled");
    LEAK(LEAKS, 13);

    memtrack_pause();
    memtrack_pause();
    memtrack_resume();
    LEAK(LEAKS, 14);
    free(freed_in_pause);
    memtrack_resume();
    memtrack_resume();
    LEAK(LEAKS, 15);
    CHECK(errno == EDOM);
    say("done\n");
    return 0;
}
