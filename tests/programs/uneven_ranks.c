/* Every rank keeps the same memory, and the one whose RANK is the argument also loses some. */
#include "scenario.h"

enum { BLOCK = 1 << 12 };

int main(int count, char **arguments)
{
    static void *volatile model;
    const char *rank = getenv("RANK");

    model = malloc((size_t)BLOCK * LEAKS); /* @model */
    if (count > 1 && rank && strcmp(rank, arguments[1]) == 0)
        LEAK(LEAKS, BLOCK); /* @leak */
    return !model;
}
