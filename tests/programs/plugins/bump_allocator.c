/* Built stripped, so nothing says that it has an allocator. */
#include "../bump_pool.h"

void plugin_run(void)
{
    REPEAT(LEAKS) keep(bump(100));
}
