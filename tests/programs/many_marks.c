/* Names more moments than a small file can hold. */
#include "scenario.h"
#include "tracer/memtrack.h"

enum { MARKS = 30000 };

int main(void)
{
    REPEAT(MARKS) memtrack_mark("a moment with a name that is long enough to take up some room");
    say("finished\n");
    return 0;
}
