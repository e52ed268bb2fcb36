/* Gives a heap and two marks names with control characters, invalid UTF-8 and markup. */
#include "scenario.h"
#include "tracer/memtrack.h"

enum { TILES = 7, TILE_BYTES = 64, PAUSE_US = 20000 };

static struct memtrack_heap tiles = MEMTRACK_HEAP("<img>\t\xff");
static char storage[2 * TILES][TILE_BYTES];

int main(void)
{
    memtrack_mark("in\033\xfe");
    usleep(PAUSE_US);
    REPEAT(TILES) memtrack_allocated(&tiles, storage[repetition], TILE_BYTES);
    LEAK(TILES, TILE_BYTES);
    usleep(PAUSE_US);
    memtrack_mark("out\n");
    usleep(PAUSE_US);
    REPEAT(TILES) memtrack_allocated(&tiles, storage[TILES + repetition], TILE_BYTES);
    LEAK(TILES, TILE_BYTES);
    return 0;
}
