/* Starts a thread for each request, and neither joins nor detaches it, so libc keeps its stack when it has ended.
 * Right answer: about 23 MiB in the stacks of the threads that the marked line started. */
#include "../pacing.h"

enum { REQUESTS = 1000, BUFFER_SIZE = 32 * KIB, PAUSE_US = 1200 };

static void *answer(void *unused)
{
    char buffer[BUFFER_SIZE];

    fill(buffer, sizeof buffer);
    return unused;
}

static OPAQUE void accept_request(void)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, answer, NULL) == 0); /* @allocates */
}

int main(void)
{
    REPEAT(REQUESTS)
    {
        accept_request();
        usleep(PAUSE_US);
    }
    return 0;
}
