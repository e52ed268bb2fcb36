/* See first_twin.c. */
#include "tests/programs/scenario.h"

static NOINLINE void leak_in_second(void)
{
    char frame[1024];

    keep(frame);
    LEAK(LEAKS, 1002); /* @leak */
}

void plugin_run(void)
{
    leak_in_second();
    stay_on_stack();
}
