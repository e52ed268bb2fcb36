/* Has dynamic TLS, which the loader allocates on a thread's first use. */
#include "tests/programs/scenario.h"

static __thread void *blocks[64];

void plugin_run(void)
{
    blocks[0] = malloc(56); /* @leak */
    keep(blocks);
}
