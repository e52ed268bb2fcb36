/* Opens a plugin that only its own RUNPATH, $ORIGIN, leads to. */
#include "tests/programs/scenario.h"

void plugin_run(void)
{
    CHECK(dlopen("constructor_leak.so", RTLD_NOW)); /* @open */
}
