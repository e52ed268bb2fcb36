/* scribbler PART SEED: writes over a part of the buffers that it shares with the daemon, and goes on with its work. */
#include <stddef.h>

#include "chance.h"
#include "scenario.h"
#include "wire/region.h"

enum { MORE_THAN_A_BUFFER = 100000, ROUNDS = 200, CALLS_PER_ROUND = 100, RECENT_WORDS = 64, LINE_SIZE = 512 };

enum { OWN_RING = WIRE_COMMON_RING + 1 };

static uint64_t state;

static struct wire_region *find_region(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[LINE_SIZE];

    CHECK(maps);
    do
        CHECK(fgets(line, sizeof line, maps));
    while (!strstr(line, "/memfd:memtrack"));
    fclose(maps);
    return (struct wire_region *)strtoull(line, NULL, 16);
}

static void scribble(void *start, size_t size)
{
    for (uint64_t *word = start; size >= sizeof *word; size -= sizeof *word)
        *word++ = chance_next(&state);
}

/* One bit at a time, in records that the daemon has yet to read, so that many still look right. */
static void flip_bits(struct wire_region *region)
{
    for (int round = 0; round < ROUNDS; round++) {
        CHURN(CALLS_PER_ROUND, 32);
        uint64_t position = region->rings[OWN_RING].head - 1 - chance_below(&state, RECENT_WORDS);
        wire_ring_buffer(region, OWN_RING)[position % wire_ring_size(OWN_RING)] ^= UINT64_C(1)
                                                                                   << chance_below(&state, 64);
    }
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    struct wire_region *region = find_region();
    state = strtoull(arguments[2], NULL, 10);
    if (is(arguments[1], "everything"))
        scribble(region, WIRE_HEADER_BYTES + wire_ring_start(OWN_RING + 1) * sizeof(uint64_t));
    else if (is(arguments[1], "zeros"))
        memset(region, 0, offsetof(struct wire_region, patches));
    else if (is(arguments[1], "status"))
        scribble(&region->status, sizeof region->status);
    else if (is(arguments[1], "rings"))
        scribble(region->rings, sizeof region->rings);
    else
        flip_bits(region);
    CHURN(MORE_THAN_A_BUFFER, 16);
    open_plugin("libm.so.6");
    say("finished\n");
    return 0;
}
