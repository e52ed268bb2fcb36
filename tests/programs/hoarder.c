/* Once the test lets it go on, keeps millions of blocks whose sizes do not compress. */
#include "chance.h"
#include "scenario.h"

enum { BLOCKS = 2000000, SIZES = 40, STATUS = 5 };

int main(void)
{
    uint64_t state = 1;

    LEAK(LEAKS, 91);
    open_plugin("libm.so.6"); /* which sends a stream on its way */
    wait_for_test();
    for (int block = 0; block < BLOCKS; block++)
        CHECK(keep(malloc(chance_below(&state, SIZES))));
    say("finished\n");
    return STATUS;
}
