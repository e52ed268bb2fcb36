/* Built twice: to use the shared library.so, and with a copy of library.c that a version script hides. */
#include "tests/programs/plugins/library.h"
#include "tests/programs/scenario.h"

void plugin_run(void)
{
    library_leak(64);
    stay_on_stack();
}
