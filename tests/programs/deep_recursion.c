/* Allocates 5,000 frames deep, again on the way back, and then from a shallow stack. */
#include "scenario.h"

enum { DEEPEST = 5000, FITS = 1000 };

static NOINLINE void recurse(int depth)
{
    if (depth < DEEPEST)
        recurse(depth + 1);
    else
        LEAK(LEAKS, 21); /* @deepest */
    if (depth == FITS)
        LEAK(LEAKS, 22); /* @fits */
    CHURN(1, 23);        /* @every-depth */
}

int main(void)
{
    recurse((int)opaque(1));
    LEAK(LEAKS, 24); /* @shallow */
    return 0;
}
