/* sudden_death SIGNAL */
#include <signal.h>
#include <sys/resource.h>

#include "scenario.h"

int main(int count, char **arguments)
{
    CHECK(count == 2);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    LEAK(LEAKS, 90); /* @leak */
    return raise((int)strtol(arguments[1], NULL, 10));
}
