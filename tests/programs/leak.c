/* leak [STATUS] */
#include "scenario.h"

int main(int count, char **arguments)
{
    LEAK(LEAKS, 40); /* @leak */
    say("leaked\n");
    return count > 1 ? (int)strtol(arguments[1], NULL, 10) : 0;
}
