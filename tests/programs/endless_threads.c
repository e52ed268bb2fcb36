/* A thread for each request, with many stacks in each. Every thread leaves one block behind. */
#include "scenario.h"

enum { REQUESTS = 1500, STACKS = 200, SIZE = 40 };

static NOINLINE void descend(int depth)
{
    CHURN(1, SIZE); /* @passing */
    if (depth > 1)
        descend(depth - 1);
    stay_on_stack();
}

static void *serve(void *unused)
{
    descend(STACKS);
    LEAK(1, SIZE); /* @left */
    return unused;
}

int main(void)
{
    REPEAT(REQUESTS) join_thread(start_thread(serve, NULL, 0));
    return 0;
}
