/* signal_log NUMBER...: prints each of those signals as it arrives, unless it was ignored from the start. */
#include <signal.h>

#include "scenario.h"

static char lines[NSIG][sizeof "signal 2147483647\n"];

static void log_signal(int number)
{
    say(lines[number]);
}

int main(int count, char **arguments)
{
    struct sigaction action = {.sa_handler = log_signal};

    sigfillset(&action.sa_mask);
    for (int index = 1; index < count; index++) {
        int number = (int)strtol(arguments[index], NULL, 10);
        struct sigaction inherited;

        CHECK(sigaction(number, NULL, &inherited) == 0);
        snprintf(lines[number], sizeof lines[number], "signal %d\n", number);
        if (inherited.sa_handler != SIG_IGN)
            sigaction(number, &action, NULL);
    }
    LEAK(LEAKS, 45); /* @before */
    wait_for_test();
    LEAK(LEAKS, 46); /* @after */
    return 0;
}
