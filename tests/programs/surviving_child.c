/* The parent ends at once. Its child leaks when the test lets it go on. */
#include "scenario.h"

enum { PARENT_STATUS = 3 };

int main(void)
{
    if (fork() != 0)
        return PARENT_STATUS;
    setsid();
    wait_for_test();
    LEAK(LEAKS, 44); /* @leak */
    return 0;
}
