/* malloc is no cancellation point, even where the tracer has to wait for room or learn a new frame. */
#include "scenario.h"

enum { MORE_THAN_A_BUFFER = 300000 };

static bool reached_end;

static void *churn_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    CHURN(MORE_THAN_A_BUFFER, 87); /* @churn */
    munmap(map_pages(1), 1);
    reached_end = true;
    pthread_testcancel();
    return unused;
}

int main(void)
{
    CHECK(join_thread(start_thread(churn_while_cancelled, NULL, 0)) == PTHREAD_CANCELED);
    CHECK(reached_end);
    LEAK(LEAKS, 88); /* @after */
    return 0;
}
