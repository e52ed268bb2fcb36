/* past_limits heaps|names|warnings: goes past one of the limits of memtrack.h, and then leaks. */
#include "scenario.h"
#include "tracer/memtrack.h"

enum { HEAPS = 100, MARKS = 300, NAME_SIZE = 1000 };

static char names[HEAPS][NAME_SIZE];
static struct memtrack_heap heaps[HEAPS];

static void use_heap(int number, int name_length)
{
    snprintf(names[number], NAME_SIZE, "%0*d", name_length, number);
    heaps[number] = (struct memtrack_heap)MEMTRACK_HEAP(names[number]);
    REPEAT(LEAKS) memtrack_allocated(&heaps[number], names[number] + repetition, 1);
}

static void mark(int number)
{
    char name[NAME_SIZE];

    snprintf(name, sizeof name, "%-900d", number);
    memtrack_mark(name);
}

int main(int count, char **arguments)
{
    CHECK(count >= 2);
    for (int number = 0; is(arguments[1], "heaps") && number < HEAPS; number++)
        use_heap(number, 2);
    for (int number = 0; is(arguments[1], "warnings") && number < MARKS; number++)
        mark(number);
    if (is(arguments[1], "names")) {
        use_heap(0, NAME_SIZE - 1);
        mark(0);
    }
    LEAK(LEAKS, 96); /* @leak */
    return 0;
}
