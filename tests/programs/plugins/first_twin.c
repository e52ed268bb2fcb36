/* The twins call malloc from the same offset with frames of different sizes, so what an unwinder has learnt about one
 * is wrong for the other. */
#include "tests/programs/scenario.h"

static NOINLINE void leak_in_first(void)
{
    char frame[256];

    keep(frame);
    LEAK(LEAKS, 1001); /* @leak */
}

void plugin_run(void)
{
    leak_in_first();
    stay_on_stack();
}
