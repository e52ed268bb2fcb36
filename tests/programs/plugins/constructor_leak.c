#include "tests/programs/scenario.h"

__attribute__((constructor)) static void leak_at_load(void)
{
    LEAK(LEAKS, 48); /* @leak */
}
