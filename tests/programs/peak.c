/* Three plateaus, and a spike between the last two that is far shorter than the timeline's step. */
#include "scenario.h"

enum { LONGER_THAN_A_STEP_US = 50000 };

static void hold(void)
{
    usleep(LONGER_THAN_A_STEP_US);
}

int main(void)
{
    void *blocks[10];

    keep(malloc(1000)); /* @base */
    hold();
    for (size_t index = 0; index < LENGTH(blocks); index++)
        blocks[index] = keep(malloc(2000)); /* @plateau */
    hold();
    free(keep(malloc(500000))); /* @spike */
    for (size_t index = 0; index < LENGTH(blocks); index++)
        free(blocks[index]);
    hold();
    free(keep(malloc(510000))); /* @larger-but-later */
    keep(malloc(3000));         /* @last */
    return 0;
}
