/* long_job PLUGIN: once the test lets it go on, does each thing for which the tracer may wait for the daemon. */
#include "scenario.h"

enum { MORE_THAN_A_BUFFER = 300000, STATUS = 5 };

static void *churn(void *unused)
{
    CHURN(MORE_THAN_A_BUFFER, 16); /* @churn */
    return unused;
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    LEAK(LEAKS, 91); /* @before */
    run_plugin(open_plugin(arguments[1]));
    wait_for_test();
    pthread_t thread = start_thread(churn, NULL, 0);
    churn(NULL);
    join_thread(thread);
    open_plugin("libm.so.6");
    pid_t child = fork();
    if (child == 0)
        _exit(churn(NULL) != NULL);
    CHECK(exit_code_of(child) == 0);
    say("finished\n");
    return STATUS;
}
